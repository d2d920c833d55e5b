import { join } from 'node:path';
import { type AgentName, AGENTS } from '../../../shared/model/agents';
import { shellQuote } from '../../../shared/text/shell-quote';
import { denialMessage } from '../../../shared/view/fence-text';
import { FENCE_SCRIPT, type FenceCommands } from '../../agents/hook-file';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { FENCE_FILES, FENCE_WAITS } from '../../store/fence';
import { exists, readText, writePrivateFile } from '../../system/files';
import { writeLauncher } from '../../system/launcher';
import type { Engine } from '../engine';
import { windowsCommands } from './windows-fence';

/** Beside the script. Only its time matters. See `FenceCommands.notice`. */
export const NOTICE_FILE = 'lidhop-held';

/** Git Bash, which runs hooks on Windows, takes forward slashes. */
const withSlashes = (path: string): string => (process.platform === 'win32' ? path.replaceAll('\\', '/') : path);
const forShell = (path: string): string => shellQuote(withSlashes(path));

/** Shell code that sets `booted` and `now` (in 1/100 s) to what `Clock.sinceBoot` gives the guard. */
const READ_CLOCK: Partial<Record<string, string>> = {
  linux: 'read -r booted </proc/sys/kernel/random/boot_id; read -r now _ </proc/uptime; now=${now%.*}${now#*.}',
  darwin: [
    'booted=$(/usr/sbin/sysctl -n kern.bootsessionuuid); now=$(/usr/sbin/sysctl -n kern.boottime); now=${now#*sec = }',
    'now=$(( ($(date +%s) - ${now%%,*} + 1) * 100 ))',
  ].join('; '),
  win32: 'booted=date; now=$(( ($(date +%s) + 1) * 100 ))',
};

/** For an agent that takes the denial of a tool call as JSON. The message has no character that JSON would escape. */
function toolDenialLines(agent: AgentName): string {
  const denial = AGENT_DEFINITIONS[agent].toolDenial?.('MESSAGE');
  if (!denial) return '';
  const json = JSON.stringify(denial)
    .split('MESSAGE')
    .map((part) => shellQuote(part))
    .join('"$message"');
  return `if [ "$1 $2" = "${agent} tool" ]; then\n  printf '%s' ${json}\n  exit 0\nfi\n`;
}

/** The fence, as the shell script that the agents' hooks run. It reads the claim itself, so it holds at wake before the guard has run. */
export function fenceScript(program: string, platform: string = process.platform, waits = FENCE_WAITS): string {
  return `# Written by Lidhop: holds an agent back while a sandbox may own its session. Arguments: AGENT tool|prompt|notice
input=$(head -c 1000; cat >/dev/null)
session=\${input#*'"session_id":'}; session=\${session#*'"'}; session=\${session%%'"'*}

is_listed() { case ",$ids," in *",$session,"*) ;; *) false ;; esac; }

read_state() {
  for folder in "\${0%/*}"/sandboxes/*; do
    [ ! -e "$folder/${FENCE_FILES.kept}" ] || continue
    ids=; { read -r ids <"$folder/${FENCE_FILES.moved}"; } 2>/dev/null
    ! is_listed || { state=moved; return; }
    ids=; { read -r ids _ boot until <"$folder/${FENCE_FILES.claim}"; } 2>/dev/null
    is_listed && [ "$boot" != free ] || continue
    ${READ_CLOCK[platform] ?? READ_CLOCK.linux}
    [ "$boot" = "$booted" ] && [ "$now" -lt "$until" ] || { state=held; return; }
  done
  exit 0
}

[ -n "$session" ] || exit 0
read_state
# With Lidhop gone, nothing could ever lift the fence.
[ -e ${forShell(program)} ] || exit 0
if [ "$2" = notice ]; then
  # A narrow terminal cuts the end off.
  [ $state = moved ] || printf '{"systemMessage":"Lidhop: waiting for your server. To go on here: lidhop keep %s (it may have taken this session over)"}' "\${folder##*/}"
  exit 0
fi
[ "$2" = tool ] && left=${waits.tool} || left=${waits.prompt}
while [ $state = held ] && [ $left -gt 0 ]; do
  [ $((left % 5)) != 0 ] || { echo >"\${0%/*}/${NOTICE_FILE}"; } 2>/dev/null
  sleep 0.2; left=$((left - 1)); read_state
done

name=\${folder##*/}
[ $state = moved ] && message="${denialMessage('moved', '$name')}" || message="${denialMessage('held', '$name')}"
${AGENTS.map(toolDenialLines).join('')}echo "$message" >&2
exit 2
`;
}

/** The script is in Lidhop's own folder, so the hooks outlive an upgrade or a move of the app. */
export function fenceCommands(home: string, agent: AgentName, platform: string = process.platform): FenceCommands {
  const script = forShell(join(home, FENCE_SCRIPT));
  // A shell that can't open its script exits with 2, which an agent reads as "deny".
  const command = (kind: string): string =>
    `if [ -f ${script} ]; then exec sh ${script} ${agent} ${kind}; else cat >/dev/null; fi`;
  const notice = { file: withSlashes(join(home, NOTICE_FILE)), command: command('notice') };
  const hasWindowsShell = platform === 'win32' && 'windowsDenial' in AGENT_DEFINITIONS[agent];
  const windows = hasWindowsShell ? windowsCommands(home, agent) : undefined;
  return { PreToolUse: command('tool'), UserPromptSubmit: command('prompt'), windows, notice };
}

export async function writeFenceScript({ home, program }: Engine): Promise<void> {
  const path = join(home, FENCE_SCRIPT);
  const script = fenceScript(program);
  if ((await readText(path)) !== script) await writePrivateFile(path, script);
  if (!(await exists(join(home, NOTICE_FILE)))) await writePrivateFile(join(home, NOTICE_FILE), '');
  if (process.platform === 'win32') await writeLauncher(home);
}
