import type { ReactElement } from 'react';
import { useApp } from '../stores/app';
import { type Modal, useNavigation } from '../stores/navigation';
import { AutoDialog } from './AutoDialog';
import { ExtendDialog } from './ExtendDialog';
import { HandoffDialog } from './HandoffDialog';
import { NewSessionDialog } from './NewSessionDialog';
import { RehearseDialog } from './RehearseDialog';
import { SelfHandoffDialog, UndoDialog } from './repo-dialogs';
import { ReturnDialog } from './ReturnDialog';
import { CopyDialog, NetworkDialog, RecoverDialog, RemoveDialog } from './sandbox-dialogs';
import { SshQuestionDialog } from './SshQuestionDialog';

const REPO_DIALOGS = { auto: AutoDialog, rehearse: RehearseDialog, selfHandoff: SelfHandoffDialog };
const SANDBOX_DIALOGS = {
  bringBack: ReturnDialog,
  copy: CopyDialog,
  extend: ExtendDialog,
  network: NetworkDialog,
  recover: RecoverDialog,
  remove: RemoveDialog,
};

function ModalDialog({ modal }: { modal: Modal }): ReactElement | null {
  const view = useApp(({ sandboxes }) => sandboxes.find(({ id }) => 'id' in modal && id === modal.id));
  if (modal.name === 'handOff') {
    const { repo, agent, id } = modal.session;
    return <HandoffDialog repo={repo} agent={agent} session={id} />;
  }
  if (modal.name === 'newSession') return <NewSessionDialog repo={modal.repo} />;
  if (modal.name === 'undo') return <UndoDialog {...modal} />;
  if ('repo' in modal) {
    const RepoDialog = REPO_DIALOGS[modal.name];
    return <RepoDialog repo={modal.repo} />;
  }
  if (!view) return null;
  if (modal.name === 'raiseBudget') return <ExtendDialog view={view} isForBudget />;
  const SandboxDialog = SANDBOX_DIALOGS[modal.name];
  return <SandboxDialog view={view} />;
}

export function Dialogs(): ReactElement {
  const { modal } = useNavigation();
  const question = useApp((state) => state.question);
  return (
    <>
      {modal && <ModalDialog key={JSON.stringify(modal)} modal={modal} />}
      {question && <SshQuestionDialog key={JSON.stringify(question)} question={question} />}
    </>
  );
}
