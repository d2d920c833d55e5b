// The systems that `npm run test:machines` starts. Making them needs Debian's mirror, which is out of the lab's reach.
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { MACHINES } from '../tests/machines/support/places.mjs';
import { DEB_DEPENDS } from './deb-depends.mjs';
import { runOrExit } from './setup.mjs';

/** Of each pair of names, Debian 12 has the second. */
const FOR_THE_DEB = DEB_DEPENDS.map((names) => names.split(' | ').at(-1));
const BOOTABLE = 'linux-image-amd64 systemd-sysv udev dbus libpam-systemd polkitd openssh-server procps apparmor';
const DESKTOP =
  'network-manager tmux xvfb xauth xdotool x11-apps xfce4-panel dunst dbus-user-session pkexec fonts-inter';

const NETWORK = '[Match]\nName=en*\n[Network]\nDHCP=ipv4\n';
const BOOT_HOOKS = [
  'chroot "$1" useradd --create-home --shell /bin/bash --password "*" me',
  'echo "127.0.0.1 localhost guest" > "$1"/etc/hosts; echo guest > "$1"/etc/hostname; : > "$1"/etc/resolv.conf',
  `[ -e "$1"/usr/sbin/NetworkManager ] || { printf '${NETWORK}' > "$1"/etc/systemd/network/wired.network; chroot "$1" systemctl enable systemd-networkd; }`,
  'echo "AuthorizedKeysFile /etc/ssh/lab_key" > "$1"/etc/ssh/sshd_config.d/lab.conf',
];

const SYSTEMS = {
  /** Only what the deb says that it needs. */
  clean: { suite: 'bookworm', packages: FOR_THE_DEB, hooks: [] },
  laptop: { suite: 'bookworm', packages: [...FOR_THE_DEB, ...`${BOOTABLE} ${DESKTOP}`.split(' ')], hooks: BOOT_HOOKS },
  /** Debian 12's Wine is too old for the agents. */
  wine: { suite: 'trixie', packages: ['wine', 'wine64'], hooks: [] },
  /** Debian 13 has Ubuntu's AppArmor profile for bubblewrap. bubblewrap itself is only downloaded. */
  server: {
    suite: 'trixie',
    packages: `${BOOTABLE} apparmor-profiles sudo`.split(' '),
    hooks: [...BOOT_HOOKS, 'cd "$1"/opt && APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get -qq download bubblewrap'],
  },
};

async function makeSystem(name, system) {
  const folder = join(MACHINES, name);
  const stamp = `${folder}.recipe`;
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === JSON.stringify(system)) return;
  for (const path of [stamp, folder]) rmSync(path, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const files = join(folder, 'root');
  await runOrExit('mmdebstrap', [
    ...['--quiet', '--variant=apt', `--include=${system.packages.join()}`, '--dpkgopt=force-unsafe-io'],
    ...['doc', 'locale', 'man'].map((unused) => `--dpkgopt=path-exclude=/usr/share/${unused}/*`),
    ...[...system.hooks, 'rm -f "$1"/etc/apt/sources.list'].map((hook) => `--customize-hook=${hook}`),
    ...[system.suite, files, 'http://deb.debian.org/debian'],
  ]);
  if (existsSync(join(files, 'vmlinuz'))) {
    for (const file of ['vmlinuz', 'initrd.img']) copyFileSync(join(files, file), join(folder, file));
    await makeDisk(files, join(folder, 'disk.img'), '8G');
    rmSync(files, { recursive: true });
  }
  writeFileSync(stamp, JSON.stringify(system));
}

export function makeDisk(files, image, size) {
  rmSync(image, { force: true });
  return runOrExit('/sbin/mke2fs', ['-q', '-t', 'ext4', '-d', files, image, size]);
}

export const makeMachineImages = () =>
  Promise.all(Object.entries(SYSTEMS).map(([name, system]) => makeSystem(name, system)));
