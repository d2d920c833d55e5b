import type { ProgramsOrder } from '../../../shared/model/host-programs';
import { DOWNLOAD_VARIABLES, imageLinksFolder, RUNTIME_FOLDER, SHELL_CHECKS } from '../../../shared/rules/host-setup';
import { FIND_NODE } from '../bootstrap';
import { DEFAULT_CHANNEL_ALIAS } from './pins';

/** Each package is on the disk twice for a while: packed, and unpacked. */
export const NEEDED_MEGABYTES = 600;
const ALIVE_SECONDS = 2;
const SYSTEM_CERTIFICATES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

/**
 * Installs those of `programs` that a host lacks, with only sh and the basic tools. `d` and `n` are as for `bootstrapScript`.
 *
 * It prints `lidhop:lacks PROCESSOR PROGRAM…`, and then reads the line `SIZE CERTIFICATES_SIZE PACKAGE…`, and SIZE bytes of gzip
 * that hold root certificates and then the installer. It ends with `lidhop:done`, or with its output and `lidhop:failed REASON`.
 *
 * conda's programs know their own path, so they can't be made elsewhere and moved. Each run therefore fills a folder named
 * after its process, and links a program into its place only when all is there. What no link leads to is removed, by the run itself
 * or by the next.
 */
export const installScript = ({ programs, isForImages }: ProgramsOrder): string => String.raw`
fail() { [ ! -f "$work/log" ] || tail -n 12 "$work/log"; [ -z "$work" ] || tidy; echo; echo "lidhop:failed $1"; exit; }
has_space() { [ "$(df -Pk "$d" | { read -r _; read -r _ _ _ free _; echo "$free"; })" -ge $(($1 * 1024)) ]; }
links_of() { echo "$runtime/${isForImages ? imageLinksFolder('$1') : 'bin'}"; }
has() { ${isForImages ? '[ -x "$(links_of $1)/$1" ]' : '(works $1)'}; }
works() {
  case $1 in
    node) ${FIND_NODE}; [ -n "$n" ] && PATH="$(dirname "$n"):$PATH" npm --version ;;
    git) ${SHELL_CHECKS.git} ;;
    tmux) tmux -V ;;
    bwrap) bwrap --version ;;
  esac </dev/null >/dev/null 2>&1
}
tidy() {
  for folder in "$d"/setup.* "$runtime"/packages.*; do
    owner=$(basename "$folder" | cut -d. -f2)
    [ "$owner" != $$ ] && [ -d "/proc/$owner" ] && continue
    ls -l "$runtime/bin/" "$runtime"/${imageLinksFolder('*')}/ 2>/dev/null | grep -qF "/$(basename "$folder")/" || rm -rf "$folder"
  done
}

echo; work=
[ "$(uname -s)" = Linux ] || { echo lidhop:done; exit; }
mkdir -p -m 700 "$d" && cd "$d" || fail folder
d=$(pwd -P); runtime="$d/${RUNTIME_FOLDER}"; PATH="$runtime/bin:$PATH"; export PATH
tidy
lacking=
for program in ${programs.join(' ')}; do has $program || lacking="$lacking $program"; done
[ -n "$lacking" ] || { echo lidhop:done; exit; }
${SHELL_CHECKS.glibc} || fail "libc$lacking"
has_space ${NEEDED_MEGABYTES} || fail space

# With the laptop gone, the signs of life end, and with them the download.
(trap '' PIPE; while sleep ${ALIVE_SECONDS} && [ -d /proc/$$ ]; do echo lidhop:alive || { kill $$; exit; }; done) </dev/null 2>/dev/null &
installer=
# It unpacks in child processes, which would go on writing into the folders that are removed next.
end_installer() { kill -STOP $installer; kill -9 $(cat /proc/$installer/task/*/children) $installer; wait $installer; }
trap 'trap "" HUP INT TERM PIPE; [ -z "$installer" ] || end_installer 2>/dev/null; tidy' EXIT
trap exit HUP INT TERM PIPE
work=$(mktemp -d "$d/setup.$$.XXXXXX") || fail folder
packages=packages.$$.$(basename "$work" | cut -d. -f3)

echo "lidhop:lacks $(uname -m)$lacking"
read -r size certificates list || exit
{ head -c "$size" | gzip -dc >"$work/upload" && head -c "$certificates" "$work/upload" >"$work/certificates.pem" &&
  tail -c +$((certificates + 1)) "$work/upload" >"$work/micromamba" && chmod +x "$work/micromamba"; } 2>"$work/log" || fail upload

# An SSH command gets no login profile, which is where a proxy is often set. These are the sources that Lidhop reads once it has Node.
{ cat /etc/environment; env; for flags in -lc -ilc; do timeout -s KILL 4 "${'$'}{SHELL:-sh}" $flags env; done; } </dev/null >"$work/all" 2>/dev/null
tr -d '\r' <"$work/all" |
  sed -E "s/^[[:space:]]*(export[[:space:]]+)?//; s/^([^=]*)=[\"']([^\"']*)[\"'].*/\\1=\\2/" |
  grep -aiE '^(${DOWNLOAD_VARIABLES})=.' >"$work/variables"
rm "$work/all"
while IFS= read -r variable; do export "$variable"; done <"$work/variables"
channel=$(echo "${'$'}{CONDA_CHANNEL_ALIAS:-${DEFAULT_CHANNEL_ALIAS}}" | sed 's,/*$,/conda-forge,')
for line in $list; do
  case $line in CHANNEL/*) echo "$channel/${'$'}{line#CHANNEL/}" ;; *) echo "$line" ;; esac
done >"$work/packages.txt"

# A minimal system has no root certificates, and the installer then refuses to start.
set -- --ssl-verify "$work/certificates.pem"
for bundle in "$SSL_CERT_FILE" "$CURL_CA_BUNDLE" "$REQUESTS_CA_BUNDLE" ${SYSTEM_CERTIFICATES.join(' ')}; do [ ! -f "$bundle" ] || set --; done

# It gets a home of its own, so that it neither reads nor changes the user's conda.
HOME="$work" XDG_CACHE_HOME="$work" http_proxy="${'$'}{http_proxy:-$HTTP_PROXY}" "$work/micromamba" create --no-rc --no-env --yes --log-level error \
  --root-prefix "$work" --prefix "$runtime/$packages" --override-channels --channel "$channel" --file "$work/packages.txt" "$@" \
  </dev/null >/dev/null 2>"$work/log" &
installer=$!
wait $installer; status=$?
installer=
has_space 10 || fail space
[ $status = 0 ] || fail download
for program in $lacking; do
  (n="$runtime/$packages/bin/node"; PATH="$runtime/$packages/bin:$PATH"; [ -x "$runtime/$packages/bin/$program" ] && works $program) || fail "start $program"
done

for program in $lacking; do
  # Another run may have been quicker.
  has $program && continue
  mkdir -p "$(links_of $program)"
  [ $program = node ] && names="npx npm node" || names=$program
  for name in $names; do
    ln -s "$runtime/$packages/bin/$name" "$work/$name" && mv -f "$work/$name" "$(links_of $program)/$name" || fail folder
  done
done
tidy
echo lidhop:done
`;
