import { Copy, Search } from 'lucide-react';
import {
  type KeyboardEvent,
  type ReactElement,
  type ReactNode,
  useEffect,
  useEffectEvent,
  useRef,
  useState,
} from 'react';
import { type ErrorReport, reportOf } from '../../shared/model/errors';
import type { AppParams } from '../../shared/protocol/app-api';
import { ErrorNote } from '../components/ErrorNote';
import { Status } from '../components/Status';
import { useSandbox } from '../stores/app';
import { attempt } from '../stores/toasts';
import { TerminalSession } from './session';

interface Props {
  id: string;
  /** Whose log or terminal, where the sandbox has several sessions. */
  sessionId?: string;
  kind: AppParams<'view'>['kind'];
  /** Called when the program in the pane has exited. */
  onEnd?: () => void;
  /** Buttons for the pane's bar. */
  children?: ReactNode;
}

const NAMES = { log: 'Agent log', agent: 'Agent terminal', shell: 'Shell terminal' };

const LINK_TONES = { connecting: 'busy', live: 'good', reconnecting: 'busy', ended: 'quiet' } as const;

export function Pane({ id, sessionId, kind, onEnd, children }: Props): ReactElement {
  const screen = useRef<HTMLDivElement>(null);
  const searchBox = useRef<HTMLInputElement>(null);
  const session = useRef<TerminalSession>(null);
  const [link, setLink] = useState<'connecting' | 'live' | 'reconnecting' | 'ended' | ErrorReport>('connecting');
  const [hasNoMatch, setHasNoMatch] = useState(false);
  const [retries, setRetries] = useState(0);
  const isRunning = useSandbox(id)?.state === 'running';
  const ended = useEffectEvent(() => onEnd?.());

  useEffect(() => {
    if (!screen.current) return;
    let isOpen = true;
    const opened = new TerminalSession(
      screen.current,
      { id, sessionId, kind },
      {
        onLink: (isUp) => setLink(isUp ? 'live' : 'reconnecting'),
        onFind: () => searchBox.current?.select(),
        onLeave: () => searchBox.current?.focus(),
      },
    );
    opened.ended.then(
      () => {
        if (!isOpen) return;
        setLink('ended');
        ended();
      },
      (error: unknown) => {
        if (isOpen) setLink(reportOf(error));
      },
    );
    session.current = opened;
    return () => {
      isOpen = false;
      opened.close();
    };
  }, [id, sessionId, kind, retries]);

  const onKey = ({ key, shiftKey, currentTarget: { value } }: KeyboardEvent<HTMLInputElement>): void => {
    if (key === 'Enter')
      setHasNoMatch(!(shiftKey ? session.current?.find(value, true) : session.current?.findNext(value)));
    if (key === 'Escape') session.current?.focus();
  };
  return (
    <section className="pane" aria-label={NAMES[kind]}>
      <div className="pane-bar">
        <div className="grow clipped" role="status">
          {typeof link === 'string' && (link !== 'live' || isRunning) && <Status tone={LINK_TONES[link]} text={link} />}
          {kind !== 'log' && <span className="small muted">Ctrl+] frees the keyboard</span>}
        </div>
        <label className="search-box">
          <Search size={13} aria-hidden />
          <input
            ref={searchBox}
            type="search"
            aria-label="Find"
            placeholder="Find"
            aria-invalid={hasNoMatch}
            onKeyDown={onKey}
            onChange={({ target: { value } }) => setHasNoMatch(!session.current?.find(value, false) && value !== '')}
          />
        </label>
        <button
          className="button icon"
          aria-label="Copy"
          title="Copy the selection, or everything"
          onClick={() => attempt(async () => session.current?.copy())}
        >
          <Copy size={13} aria-hidden />
        </button>
        {children}
      </div>
      {/* The page says so above, with its button. */}
      {typeof link !== 'string' && link.code !== 'sandbox_lost' && (
        <ErrorNote
          error={link}
          sandbox={id}
          retry={() => {
            setLink('connecting');
            setRetries(retries + 1);
          }}
        />
      )}
      <div className="screen">
        <div ref={screen} />
      </div>
    </section>
  );
}
