import { readFileSync } from 'node:fs';
import { join } from 'node:path';

// The tests may run on another Electron than the one that ships.
const runtime = process.env.ELECTRON_OVERRIDE_DIST_PATH;
const electronVersion = runtime && readFileSync(join(runtime, 'version'), 'utf8').trim().replace(/^v/, '');
const hasNewerFuses = !electronVersion || parseInt(electronVersion) >= 29;

export default {
  appId: 'dev.lidhop.app',
  productName: 'Lidhop',
  ...(runtime && { electronDist: runtime, electronVersion }),
  directories: { output: 'release', buildResources: 'assets' },
  icon: 'assets/icon.png',
  files: ['dist'],
  // The native parts use Node-API and come built. A program can't load one from inside the archive.
  npmRebuild: false,
  asarUnpack: ['**/*.node'],
  publish: null,
  electronFuses: {
    // The CLI and the MCP server are this binary, run as Node.
    runAsNode: true,
    enableNodeOptionsEnvironmentVariable: false,
    enableNodeCliInspectArguments: false,
    enableEmbeddedAsarIntegrityValidation: true,
    onlyLoadAppFromAsar: true,
    resetAdHocDarwinSignature: true,
    ...(hasNewerFuses && { grantFileProtocolExtraPrivileges: false }),
  },
  // It is signed when CSC_LINK is set, and notarised when APPLE_ID is too.
  mac: {
    target: 'dmg',
    category: 'public.app-category.developer-tools',
    hardenedRuntime: true,
    entitlements: 'build/entitlements.plist',
    entitlementsInherit: 'build/entitlements.plist',
    extendInfo: { LSUIElement: true },
  },
  win: { target: 'nsis' },
  nsis: { perMachine: false, deleteAppDataOnUninstall: false },
  linux: {
    target: ['AppImage', 'deb'],
    category: 'Development',
    executableName: 'lidhop-app',
    maintainer: 'The Lidhop maintainers',
  },
  deb: { recommends: ['git', 'openssh-client'] },
};
