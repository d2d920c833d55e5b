import { type ReactElement, type ReactNode, useState } from 'react';
import { RowError } from '../components/ErrorNote';
import { Status } from '../components/Status';
import { useTask } from '../use-task';

interface Props {
  title: string;
  about: ReactNode;
  action: string;
  /** Shown in place of the button, once there is nothing left to do. */
  done?: string | false;
  /** What it returns is shown under the row. */
  work: () => Promise<ReactNode>;
}

/** A row of the settings with one button. */
export function ActionRow({ title, about, action, done, work }: Props): ReactElement {
  const [outcome, setOutcome] = useState<ReactNode>();
  const task = useTask();
  return (
    <li aria-label={title}>
      <div className="row">
        <div className="row-text">
          <strong>{title}</strong>
          <p className="small muted">{about}</p>
        </div>
        {task.isRunning && <Status tone="busy" text="working" />}
        {done ? (
          <Status tone="good" text={done} />
        ) : (
          <button
            className="button"
            aria-disabled={task.isRunning}
            onClick={() => task.run(async () => setOutcome(await work()))}
          >
            {action}
          </button>
        )}
      </div>
      <RowError task={task} />
      {outcome && !task.error && (
        <div className="below stack" role="status">
          {outcome}
        </div>
      )}
    </li>
  );
}
