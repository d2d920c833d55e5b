// A user's laptop as a guest: Lidhop from its deb, a login on a real seat, and the lab's own server as its host.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { shellQuote } from '../../../shared/text/shell-quote';
import { SHELL_PROMPT, UNATTENDED } from '../../lab/desk.mjs';
import { makeLaptop, SAVED_KEYS, writeFiles } from '../../lab/laptop.mjs';
import { makeWorld } from '../../lab/world.mjs';
import { eventually, fromGuest, startGuest } from './guest.mjs';
import { MACHINES } from './places.mjs';

const HOME = '/home/me';
const REPO = `${HOME}/shop`;

/** The files of the lab's usual laptop, with the guest's paths, as a tar archive. */
async function homeArchive(world, lease) {
  const template = await makeLaptop(join(world.folder, 'template'), { url: fromGuest(world.model.url) });
  await template.makeRepo();
  world.host.authorize(`${template.identity}.pub`);
  const env = { ...template.env, HOME, TMPDIR: '/tmp', PATH: '/mnt/node_modules/.bin:/usr/bin:/bin', DISPLAY: ':1' };
  const exports = Object.entries(env).map(([name, value]) => `export ${name}=${shellQuote(value)}\n`);
  writeFiles(template.home, {
    '.profile': exports.join(''),
    '.bashrc': `[ -z "$PS1" ] || { PS1='${SHELL_PROMPT} '; eval "$(lidhop shell-init bash)"; }\n`,
    '.tmux.conf': 'set -g default-command "bash -i"\n',
    '.claude/settings.json': JSON.stringify({ skipDangerousModePermissionPrompt: true }),
    '.local/share/lidhop/settings.json': JSON.stringify({ lease }),
    'lid.pl': readFileSync(join(import.meta.dirname, 'lid.pl')),
  });
  await template.sh(template.home, `sed -i 's,${template.home},${HOME},' .claude.json .codex/config.toml`);
  return (await template.start('tar', ['-c', '.']).done).bytes;
}

/** A terminal in the user's own login, where logind lets a program hold the lid. */
function terminalIn(sh, name) {
  const tmux = (command, ...args) => sh(shellQuote('tmux', command, '-t', name, ...args));
  const screen = () => tmux('capture-pane', '-p', '-J', '-S', '-200');
  const until = (what, check) =>
    eventually(what, check).catch(async (error) => {
      const log = await sh('tail ~/.local/share/lidhop/debug.log || true');
      throw new Error(`${error.message}\n${await screen()}\n${log}`);
    });
  const shows = (text) => until(`the terminal shows ${text}`, async () => (await screen()).includes(text));
  return {
    screen,
    shows,
    until,
    async enter(text) {
      await sh(shellQuote('tmux', 'set-buffer', text, ';', 'paste-buffer', '-p', '-t', name));
      await shows(text);
      await sleep(1000);
      await tmux('send-keys', 'Enter');
    },
    untilAgentIsOpen: (agent, text = '') =>
      until(`${agent} is open`, async () => {
        const visible = await tmux('capture-pane', '-p');
        const { mode, prompt } = UNATTENDED[agent];
        return [mode, prompt, text].every((part) => visible.includes(part)) && !/Ctrl-R|Resuming|loading/.test(visible);
      }),
    close: () => tmux('kill-session'),
  };
}

export async function startLaptopGuest({ lease }) {
  const world = await makeWorld({ isBare: true });
  const guest = await startGuest('laptop', join(world.folder, 'guest'), { disks: [join(MACHINES, 'programs.img')] });
  const sh = (script, input) => guest.run('me', `set -e; . ~/.profile; cd ${REPO}; ${script}`, input);
  const json = async (...args) => JSON.parse(await sh(shellQuote('lidhop', ...args, '--json')));

  async function logIn() {
    await guest.root(
      [
        'mount -o ro /dev/vdb /mnt',
        'modprobe uinput',
        `systemd-run -q --unit=lid perl ${HOME}/lid.pl`,
        'systemd-run -q --uid=me -p PAMName=login -p TTYPath=/dev/tty1 -p StandardInput=tty -E XDG_SEAT=seat0 -E XDG_VTNR=1 ' +
          `bash -lc 'exec tmux -D'`,
      ].join('; '),
    );
    await eventually('the user is logged in', () => sh('if [ -S /tmp/tmux-*/default ]; then echo yes; fi'));
  }

  await guest.run('me', 'tar -x', await homeArchive(world, lease));
  await guest.root('systemctl disable --now getty@tty1');
  await logIn();
  await guest.root('dpkg -i /mnt/lidhop.deb');
  await json('host', 'add', 'box', fromGuest(world.host.destination), '--accept-host-key');
  await sh(`lidhop key set claude --base-url ${world.model.url}`, SAVED_KEYS.claude);
  await sh(`lidhop key set codex --base-url ${world.model.url}/v1`, SAVED_KEYS.codex);

  let terminals = 0;
  return {
    ...world,
    guest,
    sh,
    json,
    logIn,
    /** Shuts the lid, and opens it when `meanwhile` has ended. */
    async underShutLid(meanwhile) {
      await guest.soon('echo 1 > /run/lid');
      await guest.untilAsleep();
      const outcome = await meanwhile();
      await guest.wake();
      await guest.untilUp();
      await guest.soon('echo 0 > /run/lid');
      return outcome;
    },
    /** With no `command`, it has an interactive shell. */
    async openTerminal(command) {
      const name = `terminal-${++terminals}`;
      const args = [
        'new-session',
        '-d',
        '-s',
        name,
        '-x',
        '160',
        '-y',
        '60',
        '-c',
        REPO,
        ...(command ? [command] : []),
      ];
      await sh(shellQuote('tmux', ...args));
      const terminal = terminalIn(sh, name);
      if (!command) await terminal.shows(SHELL_PROMPT);
      return terminal;
    },
    async screenshot(file) {
      const dump = Buffer.from(await sh('xwd -root -silent | gzip -1 | base64'), 'base64');
      mkdirSync(join(file, '..'), { recursive: true });
      writeFileSync(
        file,
        (await world.laptop.start('sh', ['-c', 'zcat | xwdtopnm | pnmtopng'], { input: dump }).done).bytes,
      );
    },
    async close() {
      await guest.close();
      await world.close();
    },
  };
}
