import type { HandoffPreview } from '../../../shared/view/handoff-views';
import type { AutoOffer } from '../../engine';
import type { Printer } from '../terminal';
import { showBriefPreview, showPreview } from './preview';

/** What turning automatic handoff on would mean: in a few lines, or with every detail. */
export function showAutoOffer(
  preview: HandoffPreview,
  { main, more }: AutoOffer['notes'],
  printer: Printer,
  isComplete: boolean,
): void {
  if (isComplete) {
    showPreview(preview, printer, true);
    printer();
  }
  for (const note of isComplete ? [...main, ...more] : main) printer(note);
  if (!isComplete) showBriefPreview(preview, printer);
}
