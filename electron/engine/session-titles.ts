import { clip } from '../../shared/text/plain-text';
import { MINUTE, SECOND } from '../../shared/text/quantities';
import type { SessionView } from '../../shared/view/handoff-views';
import { AGENT_DEFINITIONS } from '../agents/registry';
import { mapLimited } from '../system/async';
import type { Clock } from '../system/clock';
import { logIgnored } from '../system/debug-log';
import { placeOf } from './sessions';

const LONGEST_TITLE = 120;
/** An open session gets its title a moment after its first prompt, and can be renamed. */
const READ_AGAIN_MS = { untitled: 3 * SECOND, titled: MINUTE };

type TitledSession = Pick<SessionView, 'agent' | 'repo' | 'cwd' | 'id'> & { isOpen: boolean };

/** The titles of sessions, from their transcripts on this computer. A session that is not open here is read once. */
export class SessionTitles {
  private known = new Map<string, { title: string | undefined; readAgainAt: number }>();

  constructor(private readonly clock: Clock) {}

  /** By session id. */
  async of(sessions: readonly TitledSession[]): Promise<Record<string, string>> {
    const entries = await mapLimited(
      sessions,
      async (session) => {
        const known = this.known.get(session.id);
        const isCurrent =
          known && (this.clock.now() < known.readAgainAt || (!session.isOpen && known.readAgainAt === 0));
        return [session.id, isCurrent ? known : await this.read(session)] as const;
      },
      4,
    );
    this.known = new Map(entries);
    return Object.fromEntries(entries.flatMap(([id, { title }]) => (title ? [[id, title]] : [])));
  }

  private async read(session: TitledSession): Promise<{ title: string | undefined; readAgainAt: number }> {
    const reading = AGENT_DEFINITIONS[session.agent].titleOf(placeOf(session));
    const text = await reading.catch(logIgnored(`read the title of ${session.id}`));
    const title = text && clip(text.replace(/\s+/g, ' ').trim(), LONGEST_TITLE);
    const readAgainAt = session.isOpen ? this.clock.now() + READ_AGAIN_MS[title ? 'titled' : 'untitled'] : 0;
    return { title, readAgainAt };
  }
}
