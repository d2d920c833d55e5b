import { posix } from 'node:path';
import { asPosixPath } from '../../shared/model/repo-path';
import { movedSessions, type Spec } from '../../shared/model/spec';
import type { Layout } from '../../shared/protocol/keeper-calls';
import { relativeInside } from '../system/files';

/** Where a sandbox has what the laptop has at an absolute path, whether or not that has travelled. */
export function pathInSandbox({ spec, layout }: { spec: Spec; layout: Layout }, laptopPath: string): string {
  const path = posix.resolve('/', asPosixPath(laptopPath));
  const places = [
    { there: spec.repo, here: layout.repo },
    ...movedSessions(spec).map(({ agent, agentHome }) => ({ there: agentHome, here: layout.agents[agent]?.home })),
    ...layout.laptop.samePaths.map((folder) => ({ there: folder, here: folder })),
  ];
  for (const { there, here } of places) {
    const inner = relativeInside(asPosixPath(there), path);
    if (here && inner !== null) return posix.join(here, inner);
  }
  return posix.join(layout.laptop.folder, path);
}
