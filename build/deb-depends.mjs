/** What the app can't work without. Debian 13 and Ubuntu 24.04 renamed some of these, and still provide the old names. */
export const DEB_DEPENDS = [
  'git',
  'openssh-client',
  'libgtk-3-0',
  'libnotify4',
  'libnss3',
  // On Ubuntu 24.04, an imitation claims the old name too.
  'libasound2t64 | libasound2',
  'libgbm1',
  'libsecret-1-0',
  'libatspi2.0-0',
  'xdg-utils',
];
