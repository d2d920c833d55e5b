import type { ReactElement } from 'react';
import { useApp } from '../stores/app';
import { type Modal, useNavigation } from '../stores/navigation';
import { AutoDialog } from './AutoDialog';
import { HandoffDialog } from './HandoffDialog';
import { ReturnDialog } from './ReturnDialog';
import { SshQuestionDialog } from './SshQuestionDialog';
import { ExtendDialog, RemoveDialog, UndoDialog } from './small-dialogs';

const SANDBOX_DIALOGS = { bringBack: ReturnDialog, extend: ExtendDialog, remove: RemoveDialog };

function ModalDialog({ modal }: { modal: Modal }): ReactElement | null {
  const view = useApp(({ sandboxes }) => sandboxes.find(({ id }) => 'id' in modal && id === modal.id));
  if (modal.name === 'handOff') return <HandoffDialog session={modal.session} />;
  if (modal.name === 'auto') return <AutoDialog repo={modal.repo} />;
  if (modal.name === 'undo') return <UndoDialog {...modal} />;
  const SandboxDialog = SANDBOX_DIALOGS[modal.name];
  return view ? <SandboxDialog view={view} /> : null;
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
