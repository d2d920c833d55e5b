// A notification's words. The agent's text is hostile, and leaves the host only through here.
import * as z from 'zod';
import { baseName } from '../../shared/model/repo-path';
import type { Button, HostEvent } from '../../shared/rules/notifications';
import { clip, plainLine, plainText } from '../../shared/text/plain-text';
import { plural } from '../../shared/text/quantities';
import { withoutSecrets } from '../../shared/text/secrets';
import { type AskingSession } from '../../shared/view/describe';
import { describeSpent, spentVerb } from '../../shared/view/payment-text';
import { describePatience } from '../../shared/view/question-text';
import { EVENT_KINDS } from '../../shared/view/sandbox-events';
import { sessionArgument, sessionLabel } from '../../shared/view/session-names';
import type { SandboxView } from '../../shared/view/views';

/** Discord takes 2,000 characters, and a push to a phone about 4,000 bytes with its buttons. */
const QUOTED_BYTES = 1000;
const OPTIONS_BYTES = 500;
const FILES_BYTES = 300;
const NAMED_FILES = 5;
const LONGEST_REPO_NAME = 60;
/** A shorter value is a word such as "true", and hiding it would garble the text. */
const SHORTEST_SECRET = 8;

export const messageSchema = z.object({
  /** The same at each try, so that the receiver can tell a repeat. */
  id: z.string(),
  /** `reply` says what came of pressing a button. */
  event: z.enum([...EVENT_KINDS, 'test', 'reply']),
  title: z.string(),
  body: z.string(),
  /** Pressing one sends its token back. */
  buttons: z.array(z.object({ label: z.string(), token: z.string() })),
  /** For a plain webhook. */
  sandbox: z.unknown(),
});
export type Message = z.infer<typeof messageSchema>;

export interface Wording extends Pick<Message, 'title' | 'body' | 'sandbox'> {
  buttons: Button[];
}

/** Never cuts a character in two. */
export function clipBytes(text: string, most: number): string {
  const bytes = new Uint8Array(most);
  const { read, written } = new TextEncoder().encodeInto(text, bytes);
  return new TextDecoder().decode(bytes.subarray(0, written)) + (read < text.length ? '…' : '');
}

/** Chat services take these for a mention of a channel or a person. A zero-width space makes them plain words. */
const withoutMentions = (text: string): string =>
  text.replace(/@(?=(?:channel|here|everyone|all)\b)|<(?=[!@#])/gi, '$&\u200b');

export const titleAbout = ({ repo }: SandboxView, title: string): string =>
  withoutMentions(`${clip(plainLine(baseName(repo)), LONGEST_REPO_NAME)}: ${title}`);

/** Returns a function that makes a sandbox's text fit to send. `secrets` are the values that the sandbox was given. */
export function textCleaner(secrets: readonly string[]): (text: string) => string {
  const known = secrets.filter(({ length }) => length >= SHORTEST_SECRET);
  const withoutKnown = (text: string): string =>
    known.reduce((hidden, secret) => hidden.replaceAll(secret, '[removed]'), text);
  return (text) => withoutMentions(withoutSecrets(withoutKnown(plainText(text))));
}

type Clean = ReturnType<typeof textCleaner>;

function questionBody(view: SandboxView, asking: AskingSession, clean: Clean, now: number): string {
  const { text, options, kind, multiple } = asking.question;
  const listed = options.map((label, place) => `${place + 1}. ${clean(label).replaceAll('\n', ' ')}`).join('\n');
  const session = view.sessions.length > 1 ? ` --session ${sessionArgument(view.sessions, asking)}` : '';
  const how = kind === 'choice' && multiple ? 'To choose several, on' : 'On';
  const command = `${how} ${view.host}: ~/.lidhop/bin/lidhop answer ${view.id}${session}`;
  const notes = [describePatience(asking.answerBy, now), command].filter(Boolean).join('\n');
  return [clipBytes(clean(text.trim()), QUOTED_BYTES), clipBytes(listed, OPTIONS_BYTES), notes]
    .filter(Boolean)
    .join('\n\n');
}

function describeChangedFiles({ changedFiles, checkpointError }: SandboxView, clean: Clean): string {
  if (checkpointError !== null) return 'Its last changes are in the sandbox, but could not be checkpointed.';
  if (!changedFiles) return '';
  const { count, paths } = changedFiles;
  if (count === 0) return 'No file changed.';
  const named = paths.slice(0, NAMED_FILES);
  const more = count > named.length ? ` and ${count - named.length} more` : '';
  return `${plural(count, 'file')} changed: ${clipBytes(clean(plainLine(named.join(', '))), FILES_BYTES)}${more}.`;
}

function doneBody(view: SandboxView, clean: Clean): string {
  const { sessions } = view;
  const summaries = sessions.flatMap((session) => {
    const summary = clipBytes(clean(session.summary?.trim() ?? ''), Math.floor(QUOTED_BYTES / sessions.length));
    if (summary === '') return [];
    return sessions.length > 1 ? `${sessionLabel(sessions, session)}: ${summary}` : summary;
  });
  const facts = [describeChangedFiles(view, clean), `It ${spentVerb(view)} ${describeSpent(view)}.`];
  return [...summaries, facts.filter(Boolean).join('\n')].join('\n\n');
}

/** Nobody should approve a command of which a part is not shown. */
function buttonsToShow({ buttons, asking }: HostEvent, clean: Clean): Button[] {
  const text = asking?.question.text.trim() ?? '';
  const isPartlyHidden = asking?.question.kind === 'permission' && clipBytes(clean(text), QUOTED_BYTES) !== text;
  return buttons
    .filter(({ id }) => !(isPartlyHidden && id === 'approve'))
    .map((button) => ({ ...button, label: clean(button.label) }));
}

export function fullWording(event: HostEvent, view: SandboxView, clean: Clean, now: number): Wording {
  const plainBody = event.kind === 'done' ? doneBody(view, clean) : clipBytes(clean(event.body), QUOTED_BYTES);
  return {
    title: titleAbout(view, event.title),
    body: event.asking ? questionBody(view, event.asking, clean, now) : plainBody,
    buttons: buttonsToShow(event, clean),
    sandbox: JSON.parse(JSON.stringify(view), (_, value: unknown) =>
      typeof value === 'string' ? clean(value) : value,
    ),
  };
}

/** Nothing that the agent wrote, not even an option's label. */
export function titleOnlyWording(event: HostEvent, view: SandboxView): Wording {
  const { id, host, agent, state, agentState, stopReason, deadline } = view;
  return {
    title: titleAbout(view, event.title),
    body: '',
    buttons: event.asking ? [] : event.buttons,
    sandbox: { id, host, agent, state, agentState, stopReason, deadline },
  };
}
