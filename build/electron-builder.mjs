import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fail } from './setup.mjs';

// The tests may run on another Electron than the one that ships.
const runtime = process.env.ELECTRON_OVERRIDE_DIST_PATH;
const electronVersion = runtime && readFileSync(join(runtime, 'version'), 'utf8').trim().replace(/^v/, '');
const hasNewerFuses = !electronVersion || parseInt(electronVersion) >= 29;

/** An update is trusted on the word of its feed, so nobody on the way may be able to change that. */
function feedAt(url) {
  if (!/^(?:https:\/\/\S+|http:\/\/127\.0\.0\.1[:/]\S*)$/.test(url))
    fail('LIDHOP_UPDATE_FEED is the https:// address of the folder that will hold the files of release/.');
  return { provider: 'generic', url };
}

/** With no `feed`, the app never looks for an update. */
export const builderConfig = ({ output, feed }) => ({
  appId: 'dev.lidhop.app',
  productName: 'Lidhop',
  ...(runtime && { electronDist: runtime, electronVersion }),
  directories: { output, buildResources: 'assets' },
  icon: 'assets/icon.png',
  files: ['dist'],
  // The native parts use Node-API and come built. A program can't load one from inside the archive.
  npmRebuild: false,
  asarUnpack: ['**/*.node'],
  publish: feed ? feedAt(feed) : null,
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
    // Updates come as the zip.
    target: ['dmg', 'zip'],
    category: 'public.app-category.developer-tools',
    hardenedRuntime: true,
    entitlements: 'build/entitlements.plist',
    entitlementsInherit: 'build/entitlements.plist',
    extendInfo: {
      LSUIElement: true,
      // Without this, macOS 15 refuses connections to a server on the local network, and doesn't ask.
      NSLocalNetworkUsageDescription: 'Lidhop connects to your server over SSH, to move your agent’s session there.',
    },
  },
  win: { target: 'nsis' },
  nsis: { perMachine: false, deleteAppDataOnUninstall: false },
  linux: { category: 'Development', executableName: 'lidhop-app' },
});
