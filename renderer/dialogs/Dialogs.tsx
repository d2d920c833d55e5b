import type { ReactElement } from 'react';
import { useApp } from '../stores/app';
import { type Modal, useNavigation } from '../stores/navigation';
import { AutoDialog } from './AutoDialog';
import { HandoffDialog } from './HandoffDialog';
import { QuestionDialog } from './QuestionDialog';
import { ReturnDialog } from './ReturnDialog';
import { ExtendDialog, RemoveDialog, UndoDialog } from './small-dialogs';

const ABOUT_A_SANDBOX = { bringBack: ReturnDialog, extend: ExtendDialog, remove: RemoveDialog };

function Chosen({ modal }: { modal: Modal }): ReactElement | null {
  const view = useApp(({ sandboxes }) => sandboxes.find(({ id }) => 'id' in modal && id === modal.id));
  if (modal.name === 'handOff') return <HandoffDialog session={modal.session} />;
  if (modal.name === 'auto') return <AutoDialog repo={modal.repo} />;
  if (modal.name === 'undo') return <UndoDialog {...modal} />;
  const Shown = ABOUT_A_SANDBOX[modal.name];
  return view ? <Shown view={view} /> : null;
}

export function Dialogs(): ReactElement {
  const { modal } = useNavigation();
  const question = useApp((state) => state.question);
  return (
    <>
      {modal && <Chosen key={JSON.stringify(modal)} modal={modal} />}
      {question && <QuestionDialog key={JSON.stringify(question)} question={question} />}
    </>
  );
}
