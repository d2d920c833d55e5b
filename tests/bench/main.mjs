// `npm run bench`: the figures in docs/performance.md. Flags: --repo PATH, --only PART (repeats), --runs N, --soak DURATION, --alone.
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { checkpoints, idleGuard, sandboxCheckpoints, sleeping, storeGrowth } from './guard.mjs';
import { firstHandoff, historyFirst, laterHandoffs, protectedHandoff, secondCheckout } from './handoffs.mjs';
import { hugeFile, hugeTranscript, manyFiles, soak } from './memory.mjs';
import { makeBench } from './repos.mjs';
import { echo, hook, startUp } from './small.mjs';
import { wakeToTyping } from './wake.mjs';
import { largeDiff, windowFlood } from './window.mjs';

const { values } = parseArgs({
  options: {
    repo: { type: 'string' },
    only: { type: 'string', multiple: true },
    alone: { type: 'boolean' },
    runs: { type: 'string', default: '5' },
    soak: { type: 'string', default: '2m' },
  },
});
const sizes = values.repo ? ['yours'] : ['usual', 'large'];
const PARTS = {
  startUp: [startUp, 'empty'],
  hook: [hook, 'empty'],
  echo: [echo, 'empty'],
  firstHandoff: [firstHandoff, sizes[0]],
  historyFirst: [historyFirst, sizes[0]],
  laterHandoffs: [laterHandoffs, ...sizes],
  protectedHandoff: [protectedHandoff, sizes[0]],
  secondCheckout: [secondCheckout, sizes[0]],
  sleeping: [sleeping, sizes[0]],
  wakeToTyping: [wakeToTyping, sizes[0]],
  checkpoints: [checkpoints, ...sizes],
  sandboxCheckpoints: [sandboxCheckpoints, ...sizes],
  storeGrowth: [storeGrowth, sizes[0]],
  idleGuard: [idleGuard, 'empty'],
  manyFiles: [manyFiles, values.repo ? 'yours' : 'many'],
  hugeFile: [hugeFile, 'empty'],
  hugeTranscript: [hugeTranscript, 'empty'],
  windowFlood: [windowFlood, 'empty'],
  largeDiff: [largeDiff, 'empty'],
  soak: [soak, 'empty'],
};
const wanted = values.only ?? Object.keys(PARTS);
const unknown = wanted.find((name) => !Object.hasOwn(PARTS, name.split(':')[0]));
if (unknown)
  throw new Error(
    `There is no part "${unknown}". Choose from ${Object.keys(PARTS).join(', ')}, each with an optional :usual or :large.`,
  );

console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.version}. Link: 40 ms, 20 Mbit/s.\n`);
for (const name of wanted) {
  const [part, size] = name.split(':');
  const [run, ...kinds] = PARTS[part];
  for (const kind of size ? [size] : kinds) {
    const bench = await makeBench(kind, { runs: Number(values.runs), soak: values.soak, isAlone: values.alone });
    await run(bench).finally(bench.close);
  }
}
process.exit();
