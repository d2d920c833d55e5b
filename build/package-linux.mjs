// The Linux packages. The system's dpkg-deb and tar make the deb and the archive, since electron-builder would have to
// download its own tools for them.
import { createHash } from 'node:crypto';
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { Arch, build, Platform } from 'electron-builder';
import { parse, stringify } from 'yaml';
import { DEB_DEPENDS } from './deb-depends.mjs';
import { fail, installSystemPackages, root, runOrExit } from './setup.mjs';

const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const isX64 = process.arch === 'x64';
const DEB_ARCH = isX64 ? 'amd64' : process.arch;
/** The names that electron-builder and electron-updater use. */
const UNPACKED = isX64 ? 'linux-unpacked' : `linux-${process.arch}-unpacked`;
const FEED_FILE = isX64 ? 'latest-linux.yml' : `latest-linux-${process.arch}.yml`;
const INSTALLED = '/opt/Lidhop';

const COMMAND = `#!/bin/sh
ELECTRON_RUN_AS_NODE=1 exec ${INSTALLED}/lidhop-app ${INSTALLED}/resources/app.asar/dist/lidhop.cjs "$@"
`;
const DESKTOP_ENTRY = `[Desktop Entry]
Type=Application
Name=Lidhop
Comment=${manifest.description}
Exec=${INSTALLED}/lidhop-app
Icon=lidhop
StartupWMClass=Lidhop
Categories=Development;
`;
const controlFile = (version) => `Package: lidhop
Version: ${version.replace('-', '~')}
Architecture: ${DEB_ARCH}
Maintainer: ${manifest.author}
Depends: ${DEB_DEPENDS.join(', ')}
Section: devel
Priority: optional
Description: ${manifest.description}
`;

const versionOf = (config) => config.extraMetadata?.version ?? manifest.version;
const buildTarget = (config, target, options) =>
  build({
    projectDir: root,
    config: structuredClone(config),
    targets: Platform.LINUX.createTarget(target, Arch[process.arch]),
    publish: 'never',
    ...options,
  });

/** Returns the folder that has the app. */
export async function buildAppFolder(config) {
  await buildTarget(config, 'dir');
  return join(config.directories.output, UNPACKED);
}

/** Adds a file to the list that installed apps read, which may have the AppImage already. */
function addToFeed(config, file) {
  const path = join(config.directories.output, FEED_FILE);
  const sha512 = createHash('sha512').update(readFileSync(file)).digest('base64');
  const feed = existsSync(path) ? parse(readFileSync(path, 'utf8')) : { version: versionOf(config), files: [] };
  feed.files.push({ url: basename(file), sha512, size: statSync(file).size });
  writeFileSync(path, stringify(feed));
}

export async function buildDeb(config, appFolder) {
  const { output } = config.directories;
  const tree = join(output, 'deb');
  const placeFor = (path) => {
    mkdirSync(dirname(join(tree, path)), { recursive: true });
    return join(tree, path);
  };
  rmSync(tree, { recursive: true, force: true });
  cpSync(appFolder, placeFor(INSTALLED), { recursive: true });
  writeFileSync(placeFor(`${INSTALLED}/resources/package-type`), 'deb');
  writeFileSync(placeFor('usr/bin/lidhop'), COMMAND, { mode: 0o755 });
  symlinkSync(`${INSTALLED}/lidhop-app`, placeFor('usr/bin/lidhop-app'));
  writeFileSync(placeFor('usr/share/applications/lidhop.desktop'), DESKTOP_ENTRY);
  cpSync(join(root, 'assets/icon.svg'), placeFor('usr/share/icons/hicolor/scalable/apps/lidhop.svg'));
  cpSync(join(root, 'LICENSE'), placeFor('usr/share/doc/lidhop/copyright'));
  writeFileSync(placeFor('DEBIAN/control'), controlFile(versionOf(config)));
  await runOrExit('chmod', ['-R', 'u=rwX,go=rX', tree]);
  // Chromium needs this where user namespaces are restricted, as on Ubuntu 24.04.
  chmodSync(join(tree, INSTALLED, 'chrome-sandbox'), 0o4755);
  const deb = join(output, `lidhop_${versionOf(config)}_${DEB_ARCH}.deb`);
  await runOrExit('dpkg-deb', ['--root-owner-group', '-Zzstd', '-z9', '--build', tree, deb]);
  rmSync(tree, { recursive: true });
  if (config.publish) addToFeed(config, deb);
  return deb;
}

function buildArchive(config, appFolder) {
  const name = `lidhop-${versionOf(config)}-${process.arch}`;
  const layout = ['--owner=0', '--group=0', '--transform', `s,^[.],${name},`, '-C', appFolder, '.'];
  return runOrExit('tar', ['-czf', join(config.directories.output, `${name}.tar.gz`), ...layout]);
}

export async function packageForLinux(config) {
  await installSystemPackages({ 'dpkg-deb': 'dpkg' });
  rmSync(join(config.directories.output, FEED_FILE), { force: true });
  const appFolder = await buildAppFolder(config);
  const failure = await buildTarget(config, 'AppImage', { prepackaged: appFolder }).then(
    () => undefined,
    (error) => `THE APPIMAGE WAS NOT BUILT. electron-builder downloads tools for it. ${error.message}`,
  );
  await Promise.all([buildDeb(config, appFolder), buildArchive(config, appFolder)]);
  if (failure && process.env.CI) fail(failure);
  if (failure) console.error(`\n${failure}`);
}
