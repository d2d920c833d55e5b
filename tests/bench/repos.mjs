import { createCipheriv } from 'node:crypto';
import { appendFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LAB } from '../lab/places.mjs';
import { runOk } from '../lab/processes.mjs';
import { SlowLink } from '../lab/slow-link.mjs';
import { makeWorld } from '../lab/world.mjs';

const MEGABYTE = 2 ** 20;
const SIZES = {
  usual: { files: 1000, commits: 500 },
  large: { files: 10_000, commits: 5000 },
  many: { files: 30_000, commits: 500 },
};
const FILE_BYTES = 15 * 1024;
const FILES_PER_COMMIT = 31;
const LINK = { roundTripMs: 40, megabitsPerSecond: 20 };

const noise = createCipheriv('aes-128-ctr', Buffer.alloc(16), Buffer.alloc(16));
const randomBytes = (length) => noise.update(Buffer.alloc(length));

/** Lines like source code, which compress about 5 to 1. */
export function text(bytes) {
  const words = randomBytes(Math.ceil(bytes / 80) * 15)
    .toString('base64url')
    .match(/.{20}/g);
  return words
    .map((word) => `  const value_${word} = await service.request(options, { retries: limit });\n`)
    .join('')
    .slice(0, bytes);
}

export const transcriptRows = (bytes) =>
  Array.from(
    { length: Math.ceil(bytes / 20_000) },
    () => `${JSON.stringify({ type: 'padding', text: text(Math.min(bytes, 20_000)) })}\n`,
  ).join('');

const pathOf = (number) =>
  `src/area-${Math.floor(number / 400)}/part-${Math.floor(number / 20) % 20}/file-${number}.js`;

function* history({ files, commits }) {
  for (let commit = 0; commit <= commits; commit++) {
    const count = commit === 0 ? files : FILES_PER_COMMIT;
    yield `commit refs/heads/main\ncommitter Lab User <user@example.test> ${1_700_000_000 + commit * 3600} +0000\ndata 7\nChange\n`;
    for (let file = 0; file < count; file++)
      yield `M 100644 inline ${pathOf((commit * FILES_PER_COMMIT + file) % files)}\ndata ${FILE_BYTES}\n${text(FILE_BYTES)}\n`;
  }
}

async function generate(laptop, kind) {
  const template = join(LAB, kind === 'yours' ? 'guest' : `template-${kind}`);
  if (existsSync(template)) return template;
  const stream = `${template}.stream`;
  for (const piece of history(SIZES[kind])) appendFileSync(stream, piece);
  await laptop.sh(
    LAB,
    `git init -q ${template}; cd ${template}; git fast-import --quiet --depth=0 < ${stream}; rm ${stream}; git checkout -q main`,
  );
  return template;
}

export const median = (numbers) => numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length / 2)];

export const seconds = (ms) => `${(ms / 1000).toFixed(2)} s`;

export async function timed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** A laptop with a repo of this kind, and a host at the far end of the slow link. */
export async function makeBench(kind, options) {
  const world = await makeWorld();
  const { laptop, host, model } = world;
  const repo = await laptop.makeRepo('shop');
  if (kind !== 'empty') {
    const template = await generate(laptop, kind);
    await runOk('bash', ['-ec', `rm -rf shop; cp -a ${template} shop; git -C shop status -s`], {
      cwd: laptop.home,
      env: laptop.env,
    });
  }
  // A real repo's set-up would install its tools and packages, which no rival does.
  const withoutSetup = (root) => kind === 'yours' && writeFileSync(join(root, '.lidhop.json'), '{ "setup": false }');
  withoutSetup(repo);
  host.link = new SlowLink(LINK.roundTripMs, LINK.megabitsPerSecond);
  const files = (await laptop.git(repo, 'ls-files', '-sz'))
    .split('\0')
    .flatMap((row) => /^100\d+ \w+ 0\t(.*)/s.exec(row)?.[1] ?? [])
    // The edits would break settings such as .gitmodules.
    .filter((path) => !/(?:^|\/)\.|\.json$/.test(path));
  let edits = 0;
  const transcript = () => {
    const projects = join(laptop.home, '.claude/projects');
    return join(
      projects,
      readdirSync(projects, { recursive: true }).find((path) => path.endsWith('.jsonl')),
    );
  };

  return {
    ...world,
    ...options,
    kind,
    repo,
    files,
    transcript,
    json: (args, more) => laptop.json(repo, args, more),
    report: (what, figure) => console.log(`${what}${kind === 'empty' ? '' : ` (${kind} repo)`}: ${figure}`),
    withoutSetup,
    /** For transfers that are not timed. */
    async onFastLink(work) {
      Object.assign(host.link, { roundTripMs: 0, megabitsPerSecond: 10_000 });
      return work().finally(() => Object.assign(host.link, LINK));
    },
    async repeat(measure) {
      const figures = [];
      for (let run = 0; run < options.runs; run++) figures.push(await measure(run));
      return median(figures);
    },
    /** Adds a few lines in the middle of some files, spread over the repo. */
    edit(count, root = repo) {
      return Array.from({ length: count }, () => {
        const path = files[(edits++ * 97) % files.length];
        const old = readFileSync(join(root, path));
        const middle = old.indexOf('\n', old.length >> 1) + 1;
        writeFileSync(
          join(root, path),
          Buffer.concat([old.subarray(0, middle), Buffer.from(text(400)), old.subarray(middle)]),
        );
        return path;
      });
    },
    /** A finished Claude Code session, padded with rows that the agent skips. Returns its id. */
    async finishSession(megabytes = 5) {
      model.scripts.default = [{ say: 'Ready.' }];
      await laptop.startAgent('claude', repo, 'Get ready.').done;
      for (let written = 0; written < megabytes; written++) appendFileSync(transcript(), transcriptRows(MEGABYTE));
      return /([^/]+)\.jsonl$/.exec(transcript())[1];
    },
  };
}
