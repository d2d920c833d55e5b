import type { Spec } from '../../../shared/model/spec';
import type { Layout } from '../../../shared/protocol/keeper-calls';
import { pathInSandbox } from '../../agents/path-in-sandbox';

/** What an agent is told of the extra folders that came with its repo. */
export function folderNotes(spec: Spec, layout: Layout): string[] {
  const places = (spec.extraFolders ?? []).map((folder) => {
    const here = pathInSandbox({ spec, layout }, folder);
    return here === folder ? folder : `${folder} (here at ${here})`;
  });
  if (places.length === 0) return [];
  return [
    `These folders came too, and your changes to their files go home, but commits there don’t: ${places.join(', ')}.`,
  ];
}
