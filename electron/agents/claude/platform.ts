import { join } from 'node:path';
import { type PlatformName, PLATFORMS } from '../../../shared/model/payment';
import { asRow, lastRowsOf, type Row, textAt } from '../../system/json-rows';
import { readJsonText } from '../../system/json-text';
import type { SessionPlace } from '../session-place';
import { transcriptOf } from '../transcript';
import { claudeFormat } from './format';
import { parseSettings } from './setting-layers';

/** How each platform begins its answers' ids, and the variable that has Claude Code use it. */
const SIGNS: Record<PlatformName, { idPrefix: string; variable: string }> = {
  bedrock: { idPrefix: 'msg_bdrk_', variable: 'CLAUDE_CODE_USE_BEDROCK' },
  vertex: { idPrefix: 'msg_vrtx_', variable: 'CLAUDE_CODE_USE_VERTEX' },
};

export const isPlatformVariable = (name: string): boolean =>
  PLATFORMS.some((platform) => SIGNS[platform].variable === name);

export const platformIn = (variables: Row | undefined): PlatformName | undefined =>
  PLATFORMS.find((name) => /^(?:1|true|yes|on)$/i.test(String(variables?.[SIGNS[name].variable])));

/** The platform that gave the conversation's last answer. */
export async function platformOfAnswers(transcript: string | undefined): Promise<PlatformName | undefined> {
  let lastId = '';
  for await (const row of transcript ? lastRowsOf(transcript, ['"msg_']) : []) {
    const id = textAt(row, 'message', 'id');
    if (id?.startsWith('msg_')) lastId = id;
  }
  return PLATFORMS.find((name) => lastId.startsWith(SIGNS[name].idPrefix));
}

/** A gateway in front of a platform may give ids of its own, so the settings count too. */
async function platformOfSettings({ home, cwd }: SessionPlace): Promise<PlatformName | undefined> {
  const files = [
    join(home, 'settings.json'),
    ...['settings.json', 'settings.local.json'].map((name) => join(cwd, '.claude', name)),
  ];
  const layers = await Promise.all(files.map(async (path) => asRow(parseSettings(await readJsonText(path))?.env)));
  return platformIn(layers.reduce((all, layer) => ({ ...all, ...layer }), process.env));
}

export async function claudePlatformOf(place: SessionPlace): Promise<PlatformName | undefined> {
  const transcript = place.id === '' ? undefined : await transcriptOf(claudeFormat, place);
  return (await platformOfAnswers(transcript)) ?? platformOfSettings(place);
}
