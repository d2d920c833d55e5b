import { randomInt } from 'node:crypto';

const FIRST = `amber bold brave brisk bright calm clear clever cool cosy crisp deft eager early fair fine firm fleet fond frank free
  fresh gentle glad golden grand green happy hardy honest jolly keen kind lively loyal lucky mellow merry mild neat nimble noble
  patient plucky proud quick quiet rapid ready rosy sharp silver sleek smart snug solid spry steady sunny swift tidy true warm wise`;
const SECOND = `badger bear beaver bison camel crane crow deer dingo dove eagle egret elk falcon ferret finch fox gecko goose gull hare
  hawk heron ibex ibis jay kiwi koala lark lemur llama lynx magpie marten mole moose newt okapi orca osprey otter owl panda
  parrot pika plover puffin quail raven robin seal shrew sloth stoat stork swan tapir tern tiger toad trout vole wren yak`;

function pickFrom(list: string): string {
  const words = list.split(/\s+/);
  return words[randomInt(words.length)] ?? '';
}

export function newSandboxId(taken: ReadonlySet<string>): string {
  for (let attempt = 0; ; attempt++) {
    const id = `${pickFrom(FIRST)}-${pickFrom(SECOND)}${attempt < 100 ? '' : `-${attempt}`}`;
    if (!taken.has(id)) return id;
  }
}
