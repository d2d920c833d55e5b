import { once } from 'node:events';
import { chmodSync, writeFileSync } from 'node:fs';
import { createServer, request as httpRequest } from 'node:http';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { asHost, hostUserFolder } from '../lab/host.mjs';
import { LAB, PROGRAMS } from '../lab/places.mjs';
import { runOk, start, until } from '../lab/processes.mjs';

const GITEA = `${PROGRAMS}/gitea/bin/gitea`;
const USER = 'me';
const PASSWORD = 'lab-password';

const settings = (folder, url, socket) => `WORK_PATH = ${folder}
[server]
PROTOCOL = http+unix
HTTP_ADDR = ${socket}
ROOT_URL = ${url}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = MEMORY
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2
[oauth2]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[cron]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
`;

/**
 * A real Gitea on loopback, with the user "me". A listener of the test stands in front of it, so that there is no port to race
 * for. That listener records `requests`, and `intercept(request, response)` may answer one by returning true.
 */
export async function startForge(s) {
  const folder = hostUserFolder(join(s.folder, 'forge'));
  const socketPath = join(folder, 'gitea.sock');
  const forge = { requests: [], intercept: () => false };
  const front = createServer((request, response) => {
    const { method, url: path, headers } = request;
    forge.requests.push({ method, path, headers });
    if (forge.intercept(request, response)) return;
    const onward = httpRequest({ socketPath, method, path, headers, agent: false }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    request.pipe(onward.on('error', () => response.destroy()));
  });
  await once(front.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${front.address().port}`;

  const config = join(folder, 'app.ini');
  writeFileSync(config, settings(folder, url, socketPath));
  // Gitea adds its own secrets to the file.
  chmodSync(config, 0o666);
  const options = asHost({ cwd: folder, env: { HOME: folder, PATH: `${LAB}/bin` } });
  const gitea = start(GITEA, ['-c', config, 'web'], options);
  onTestFinished(() => {
    gitea.child.kill('SIGKILL');
    front.close().closeAllConnections();
  });
  await until('Gitea answers', () => {
    if (gitea.child.exitCode !== null) throw new Error(gitea.output().stdout + gitea.output().stderr);
    return fetch(`${url}/api/v1/version`).then(
      ({ ok }) => ok,
      () => false,
    );
  });
  const account = [
    '--username',
    USER,
    '--password',
    PASSWORD,
    '--email',
    'me@example.test',
    '--must-change-password=false',
  ];
  await runOk(GITEA, ['-c', config, 'admin', 'user', 'create', ...account], options);

  async function api(path, body) {
    const answer = await fetch(`${url}/api/v1/${path}`, {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Basic ${btoa(`${USER}:${PASSWORD}`)}`, 'content-type': 'application/json' },
      body: body && JSON.stringify(body),
    });
    if (!answer.ok) throw new Error(`Gitea answered ${answer.status} for ${path}: ${await answer.text()}`);
    return answer.json();
  }
  const newToken = async (scope) => (await api(`users/${USER}/tokens`, { name: scope, scopes: [scope] })).sha1;
  const ownUrl = (name) => `${url.replace('//', `//${USER}:${PASSWORD}@`)}/${USER}/${name}.git`;

  return Object.assign(forge, {
    url,
    api,
    newToken,
    /** A repo's URL with the user's password, for the test's own git. */
    ownUrl,
    token: await newToken('write:repository'),
    saveToken: (token = forge.token) => s.json(['key', 'set', 'git', '--base-url', url], { input: token }),

    /** Makes a private repo with the laptop repo's HEAD as main, and makes it that repo's origin, by default over SSH. */
    async publish({ repo = s.repo, name = 'shop', origin = `git@127.0.0.1:${USER}/${name}.git` } = {}) {
      await api('user/repos', { name, private: true, default_branch: 'main' });
      await s.laptop.git(repo, 'push', '-q', '--no-verify', ownUrl(name), 'HEAD:refs/heads/main');
      if (origin) await s.laptop.git(repo, 'remote', 'add', 'origin', origin);
    },

    /** The branches and tags that the forge has, by short name. */
    async refs(name = 'shop') {
      const lines = await s.laptop.git(s.laptop.home, 'ls-remote', '--heads', '--tags', ownUrl(name));
      return Object.fromEntries(Array.from(lines.matchAll(/^(\w+)\trefs\/\w+\/(.*)$/gm), ([, oid, ref]) => [ref, oid]));
    },
    pullRequests: (name = 'shop') => api(`repos/${USER}/${name}/pulls`),
  });
}
