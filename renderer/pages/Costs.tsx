import type { ReactElement } from 'react';
import { formatCost, formatEstimate } from '../../shared/model/cost';
import { type CostParts, lastDays, roundedRows, type Spending, sumOfParts } from '../../shared/model/spending';
import { plainLine } from '../../shared/text/plain-text';
import { formatUsd } from '../../shared/text/quantities';
import { formatTokens } from '../../shared/view/payment-text';
import { repoName } from '../../shared/view/repo-names';
import { call } from '../bridge';
import { ErrorNote } from '../components/ErrorNote';
import { Section } from '../components/Section';
import { CostBar } from '../components/Spend';
import { SelectField } from '../components/fields';
import { useApp, useNow } from '../stores/app';
import { useDraft } from '../stores/drafts';
import { useLoaded } from '../use-task';

type Row = Spending & CostParts;

const partsOf = ({ standbyUsd, computeUsd, tokensUsd, estimated }: CostParts): [name: string, amount: string][] => [
  ['Standby', formatUsd(standbyUsd)],
  ['Compute', formatUsd(computeUsd)],
  ['Tokens', formatEstimate(tokensUsd, estimated)],
];

const describeParts = (total: CostParts): string =>
  partsOf(total)
    .map(([name, amount]) => `${amount} ${name.toLowerCase()}`)
    .join(', ');

const MOST_LABELS = 7;
const dateOf = (day: string): string =>
  new Date(`${day}T12:00`).toLocaleDateString([], { month: 'short', day: 'numeric' });

/** The next round figure that halves evenly, for the top of the chart. */
function ceilingOf(usd: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(usd, 0.02)));
  return unit * ([2, 4, 6, 8, 10].find((steps) => steps * unit >= usd) ?? 10);
}

function Chart({ days, rows }: { days: string[]; rows: Row[] }): ReactElement {
  const totals = days.map((day) => sumOfParts(rows.filter((row) => row.day === day)));
  const maxUsd = ceilingOf(Math.max(...totals.map(({ totalUsd }) => totalUsd)));
  const labelEvery = Math.ceil(days.length / MOST_LABELS);
  return (
    <div className="card">
      <p className="legend small muted">
        <i className="standby" /> Standby <i className="compute" /> Compute <i className="tokens" /> Tokens
      </p>
      <div className="chart small muted">
        <div className="scale" aria-hidden>
          {[maxUsd, maxUsd / 2, 0].map((usd) => (
            <span key={usd}>{formatUsd(usd)}</span>
          ))}
        </div>
        <ol>
          {totals.map((total, position) => {
            const date = dateOf(days[position] ?? '');
            return (
              <li key={date} title={`${date}: ${describeParts(total)}`} aria-label={`${date}: ${describeParts(total)}`}>
                <CostBar total={total} maxUsd={maxUsd} />
                {(days.length - 1 - position) % labelEvery === 0 && <time>{date}</time>}
              </li>
            );
          })}
        </ol>
      </div>
    </div>
  );
}

function Totals({ rows, by }: { rows: Row[]; by: 'repo' | 'host' }): ReactElement {
  const names = [...new Set(rows.map((row) => row[by]))];
  const groups = names.map((name) => ({ name, ...sumOfParts(rows.filter((row) => row[by] === name)) }));
  const hasPlan = groups.some(({ planTokens }) => planTokens > 0);
  return (
    <Section title={`By ${by}`}>
      <table className="figures-table">
        <thead>
          <tr>
            {[
              by === 'repo' ? 'Repo' : 'Host',
              ...(hasPlan ? ['Plan tokens'] : []),
              'Standby',
              'Compute',
              'Tokens',
              'Total',
            ].map((title) => (
              <th key={title}>{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {groups
            .sort((a, b) => b.totalUsd - a.totalUsd)
            .map((group) => (
              <tr key={group.name}>
                <td title={group.name}>{plainLine(repoName(group.name, names))}</td>
                {hasPlan && <td>{formatTokens(group.planTokens)}</td>}
                {partsOf(group).map(([part, amount]) => (
                  <td key={part}>{amount}</td>
                ))}
                <td>{formatEstimate(group.totalUsd, group.estimated)}</td>
              </tr>
            ))}
        </tbody>
      </table>
    </Section>
  );
}

export function Costs(): ReactElement {
  const [period, setPeriod] = useDraft('costs period', '30');
  const spentNow = useApp(({ sandboxes }) => sandboxes.map(({ cost }) => formatCost(cost)).join());
  const { value, error, reload } = useLoaded(() => call('spending', {}), spentNow);
  const days = lastDays(Number(period), useNow());
  const rows = roundedRows((value ?? []).filter(({ day }) => days.includes(day)));
  const total = sumOfParts(rows);
  return (
    <div className="page">
      <header className="title">
        <div>
          <h1>Costs</h1>
          <p className="muted">
            At list prices{total.estimated && '. ~ marks an estimate, as for a model with no known price'}.
          </p>
        </div>
        <SelectField
          label="Period"
          value={period}
          onChange={setPeriod}
          options={['7', '30', '90'].map((count) => [count, `Last ${count} days`])}
        />
      </header>
      {error && <ErrorNote error={error} retry={reload} />}
      {value && rows.length === 0 && (
        <p className="empty">Nothing was spent in these days. Hand off a session, and its cost shows here.</p>
      )}
      {rows.length > 0 && (
        <>
          <dl className="sums">
            {[
              ['Total', formatEstimate(total.totalUsd, total.estimated)],
              ...partsOf(total),
              ...(total.planTokens > 0 ? [['Tokens on your plan', formatTokens(total.planTokens)]] : []),
            ].map(([name, amount]) => (
              <div key={name}>
                <dt className="small muted">{name}</dt>
                <dd>{amount}</dd>
              </div>
            ))}
          </dl>
          <Section title="By day">
            <Chart days={days} rows={rows} />
          </Section>
          <Totals rows={rows} by="repo" />
          <Totals rows={rows} by="host" />
        </>
      )}
    </div>
  );
}
