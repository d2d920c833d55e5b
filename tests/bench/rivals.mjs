/** What users would do instead. Each starts with no connection, and shares one between its steps. */
export function rivalsFor({ laptop, host, model, transcript }, sessionId) {
  const ssh = `ssh -F /dev/null -i ${laptop.identity} -o UserKnownHostsFile=${laptop.home}/.ssh/known_hosts -p ${host.port} -o ControlMaster=auto -o ControlPersist=60 -o ControlPath=${laptop.env.TMPDIR}/ssh`;
  const at = 'lab@127.0.0.1';
  const copyTranscript = (name) =>
    `rsync -az --mkpath -e "${ssh}" ${transcript()} ${at}:${host.home}/${name}-claude/projects/p/`;
  const startAgent = (name, first = 'true') =>
    `${ssh} ${at} "cd ${host.home}/${name} && ${first} && CLAUDE_CONFIG_DIR=${host.home}/${name}-claude ANTHROPIC_BASE_URL=${model.url} ANTHROPIC_API_KEY=sk-ant-dummy CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 claude -p --resume ${sessionId} --dangerously-skip-permissions 'Carry on.' </dev/null"`;
  const snapshot =
    'cp .git/index .git/snapshot; commit=$(export GIT_INDEX_FILE=.git/snapshot; git add -A; git commit-tree -p HEAD -m Snapshot $(git write-tree))';
  const push = `${snapshot}; GIT_SSH_COMMAND="${ssh}" git push -qf --receive-pack="git init -q ${host.home}/push; git receive-pack" ${at}:${host.home}/push $commit:refs/heads/snapshot`;
  return {
    ssh,
    push,
    hangUp: `${ssh} -O exit ${at} 2>/dev/null || true`,
    rsyncBack: `rsync -az -e "${ssh}" ${at}:${host.home}/rsync/ ./; rsync -az -e "${ssh}" ${at}:${host.home}/rsync-claude/projects/p/ ${laptop.env.TMPDIR}/back/`,
    handoffs: {
      rsync: [`rsync -az -e "${ssh}" ./ ${at}:${host.home}/rsync/`, copyTranscript('rsync'), startAgent('rsync')],
      'git push': [push, copyTranscript('push'), startAgent('push', 'git checkout -qf --detach snapshot')],
      'tar of the tree': [
        `git ls-files -coz --exclude-standard | tar czf - --null --no-recursion -T - | ${ssh} ${at} "mkdir -p ${host.home}/tree; tar xzf - -C ${host.home}/tree"`,
        copyTranscript('tree'),
        startAgent('tree'),
      ],
      tar: [
        `tar czf - . | ${ssh} ${at} "mkdir -p ${host.home}/tar; tar xzf - -C ${host.home}/tar"`,
        copyTranscript('tar'),
        startAgent('tar'),
      ],
    },
  };
}
