// Lidhop's messages name commands and flags, and come from hosts of any release. The window names its own controls instead.

/** Whole phrases, where the window's way differs by more than a name. They are applied in this order. */
const PHRASES: [RegExp, string][] = [
  [/ \(--[\w-]+[^)]*\)/g, ''],
  [/Run `lidhop --help`\./g, ''],
  [/Run it in a terminal, or add --yes\./g, 'Look it over, and try again.'],
  [/[Rr]un (?:the command|`lidhop (?:handoff|back|undo|login|host setup)[^`]*`) again/g, 'try again'],
  [/Choose one with --session ID\./g, 'Choose one in the overview.'],
  [/To move only one session, add --session ID\./g, 'To move only one, tick “Only this session”.'],
  [/ --session names another\. Leave that out to move them all\./g, ''],
  [/,? or (?:add|discard it with) --force/g, ''],
  [/Once you have what you need, add --force\./g, 'Once you have what you need, you can give up the rest.'],
  [/, or discard it with `lidhop rm[^`]*`/g, ''],
  [/(?:[Rr]un|with) `lidhop host rm[^`]*--force`/g, 'remove the host in Settings'],
  [/Forget a host that is gone for good remove/g, 'If a host is gone for good, remove'],
  [/`lidhop back --offline` takes/g, 'you can take'],
  [/`lidhop back \S+ --dry-run`/g, 'Opening “Bring back”'],
  [/(?:to merge it|To go on): lidhop back \S+ --(?:merge|resume)/g, 'its page has the next step'],
  [/To have it resume by itself: lidhop host edit \S* --keep-keys/g, 'In Settings, you can have it resume by itself.'],
  [/`lidhop auto on`, or in Settings/g, '“Change…” beside the repo in Settings'],
  [/Run `lidhop auto on --takeover silence`/g, 'Tick “Take over when this computer goes silent” for the repo'],
  [/Keep --takeover silence/g, 'Keep “Take over when this computer goes silent” ticked'],
  [/Run `lidhop exec \S+ -- ([^`]+)`/g, 'Run `$1` in the Shell tab'],
  [/`lidhop exec \S+ -- ([^`]+)`/g, '`$1` in the Shell tab'],
  [/Run `lidhop back ID` inside/g, 'Name'],
  [/, or in (an?) (clone|empty)/g, ', or $1 $2'],
  [/, in a copy of it/g, ', a copy of it'],
  [/Open the Lidhop app, or run `lidhop guard`/g, 'Open the Lidhop app'],
  [/, or try this machine with --host local/g, ''],
  [/, and name it with --host/g, ''],
  [/then run `lidhop host add` with --accept-host-key/g, 'then check the host in Settings, and trust its key'],
  [/with `lidhop host add --identity FILE`/g, 'in the host’s “SSH key file”'],
  [/with `lidhop host edit NAME --image REF`/g, 'in Settings'],
  [/Save the key again with the right --base-url/g, 'Correct the gateway’s URL'],
  [/(?:hand off with|go without with) --push none/g, 'empty “Branches that the agent may push”'],
  [/as in --push '([^']+)'\. Repeat the flag for more/g, 'as in $1. Put commas between several'],
  [/(?:hand off with|[Uu]se) --auth key/g, 'choose your API key under “Who pays”'],
  [/Use --network allowlist with --allow/g, 'Set “Network” to “Only allowed hosts”'],
  [/(?:use )?--network open/g, 'set “Network” to “The public internet”'],
  [/Give `lidhop handoff` or `lidhop network` these flags:/g, 'Add these to the allowed hosts:'],
  [/Add --allow (\S+?)(?=[.,]?(?: |$))/g, 'Add $1 to the allowed hosts'],
  [/Name it with --include (\S+)\./g, 'Add $1 to “More files to send”.'],
  [/ `lidhop notify add ntfy` adds one\./g, ''],
  [/`lidhop login \S+` signs in on your server/g, 'sign in on your server, also in Settings'],
  [/`lidhop mcp allow` lets them/g, 'In Settings, you can let them'],
  [/Run `lidhop host login \S+`/g, 'Add its key in Settings'],
  [/Run `lidhop notify rm \S+`/g, 'Remove it in Settings'],
  [/Model keys go in with `lidhop key set`/g, 'Keys are saved in Settings'],
  [/, as in `lidhop port [^`]*`/g, ''],
  [/ --allow (?!HOST)(?=[\w@*[].*[.:@])/g, ' '],
  [/Leave --[\w-]+ out/g, 'Leave that out'],
  [/Or leave --keep-keys out/g, 'Or leave “Resume by itself after a restart” off'],
  [/(?:add the host with|Add) --isolation (\w+)/g, 'set the host’s “Isolation” to $1'],
  [/or --isolation (\w+)/g, 'or set its “Isolation” to $1'],
  [/add the host with an --image/g, 'give the host an image'],
  [/Give one like --region (\S+)/g, 'Give one like $1'],
  [/such as --base-url /g, 'such as '],
  [/with `[^`]* --header NAME:VALUE`/g, 'as the key’s header, in Settings'],
  [/add --header/g, 'add a header'],
  [/’s --base-url/g, '’s URL'],
  [
    /Raise "dailyBudget" in settings\.json, or hand off by command/g,
    'Raise the daily budget in Settings, or hand off yourself',
  ],
  [/`lidhop ls` tries again/g, 'Lidhop tries again'],
  [/`lidhop ls` then removes it/g, 'is then removed'],
  [/`lidhop history` lists what `lidhop undo --to ENTRY` can/g, 'History lists what you can'],
  [/(?<=with a keychain): lidhop .*$/g, ', replace it in Settings.'],
  [/(?:^|(?<=: ))lidhop ((?:key|host|login) .*)$/g, 'Do that in Settings.'],
];

const IN_SETTINGS = /(?:with|by) `lidhop (?:key|login|logout|host|notify|mcp)\b[^`]*`/g;

/** By the start of a command, the control that does the same. */
const CONTROLS: [RegExp, string][] = [
  [/^host setup/, '“Set up” beside the host in Settings'],
  [/^doctor --report/, '“Copy a bug report” in Settings'],
  [/^doctor/, '“Check everything” in Settings'],
  [/^auto off/, '“Turn off” in Settings'],
  [/^auto/, '“Protect…”'],
  [/^(?:key|login|logout|host|notify|mcp)/, 'Settings'],
  [/^(?:status|port)/, 'the sandbox’s page'],
  [/^ls/, 'the overview'],
  [/^logs/, 'the log'],
  [/^queue/, 'the queue'],
  [/^exec/, 'the Shell tab'],
  [/^back/, '“Bring back”'],
  [/^handoff/, '“Hand off”'],
  [/^run/, '“New session…”'],
  [/^attach/, '“Take over”'],
  [/^keep/, '“Keep here”'],
  [/^rm/, '“Remove…”'],
  [/^cp/, '“Copy files…”'],
  [/^undo/, '“Undo…” in History'],
  [/^rehearse/, '“Rehearse…”'],
  [/^(resume|stop|recover|extend|send)\b.*/, '“$1”'],
];

const FIELDS: Record<string, string> = {
  'include-env': '“Send .env files too”',
  include: '“More files to send”',
  env: '“Variables to pass in”',
  allow: 'the allowed hosts',
  push: '“Branches that the agent may push”',
  size: '“Size”',
  image: '“Image”',
  tools: '“More tool folders”',
  project: '“Project”',
  provider: '“Where”',
  'base-url': 'its URL',
  'trust-repo': 'ticking “Grant what this repo’s .lidhop.json asks for”',
};
const FIELD_FLAG = new RegExp(
  `(?<=^|\\s)--(${Object.keys(FIELDS).join('|')})(?![\\w=-])(?: [A-Z]{3,}(?::PORT)?\\b)?`,
  'g',
);

const capitalized = (text: string): string => text.replace(/\p{L}/u, (letter) => letter.toUpperCase());

function controlFor(whole: string, verb: string | undefined, command: string): string {
  const [pattern, control] = CONTROLS.find(([start]) => start.test(command)) ?? [];
  if (!pattern || !control) return whole;
  const name = control.includes('$1') ? capitalized(command.replace(pattern, control)) : control;
  if (!verb) return name;
  return `${verb === 'Run' ? 'Use' : 'use'} ${name}`;
}

/** A message or a hint of Lidhop's, with the window's controls in place of commands and flags. */
export function forWindow(text: string): string {
  if (!/lidhop |--|command|settings\.json/.test(text)) return text;
  const reworded = PHRASES.reduce((changed, [phrase, wording]) => changed.replace(phrase, wording), text)
    .replace(IN_SETTINGS, 'in Settings')
    .replace(/(?:\b([Rr]un) )?`lidhop ([^`]+)`/g, controlFor)
    // What is still between backticks or quotation marks is another program's command, or the user's own text.
    .replace(/`[^`]*`|"[^"]*"|[^`"]+/g, (part) =>
      /^[`"]/.test(part) ? part : part.replace(FIELD_FLAG, (flag, name: string) => FIELDS[name] ?? flag),
    );
  const startsOfSentences = /(?<=^|[.!?] )(?:try|choose|set|the|its|empty|remove|ticking)\b/g;
  return reworded === text ? text : reworded.replace(startsOfSentences, capitalized).trim();
}
