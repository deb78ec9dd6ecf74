// The four figures at the top of a job's overview.

import {
  count,
  duration,
  fixed,
  number,
  percent,
  plural,
  range,
  sentence,
  wholePercent,
} from "../lib/format.js";
import { html } from "../lib/view.js";
import { ProgressBar, STAGES, isOver, lastTest, ofTheModel } from "../parts/job-facts.js";
import { Figure } from "../parts/layout.js";

export function Headlines({ job, series, evaluations }) {
  const last = (name) => series.values[name]?.findLast((value) => value != null);
  // The win rate and the reward stand side by side, so they are always of the same games.
  const checked = lastTest(job) ?? evaluations.findLast(ofTheModel);
  const { win_rate, win_rate_ci, mean_reward, invalid_rate } = checked ?? {
    win_rate: last("win_rate"),
    mean_reward: last("reward"),
    invalid_rate: last("invalid_rate"),
  };
  const source = checked
    ? evaluationName(checked)
    : `training, latest step${series.steps_per_point > 1 ? "s" : ""}`;
  const note = (fact) => (fact ? `${fact} · ${source}` : source);
  const played = series.last_step && `${plural(series.last_step.totals.episodes, "episode")} played`;
  return html`<div class="figures">
    <${Figure} label="Steps" note=${timing(job, series)}><${ProgressBar} job=${job} /><//>
    <${Figure} label="Win rate" note=${note(win_rate_ci && range(win_rate_ci, wholePercent))}>
      ${percent(win_rate)}
    <//>
    <${Figure} label="Reward" note=${note(`${percent(invalid_rate)} invalid moves`)}>
      ${fixed(mean_reward)}
    <//>
    <${Figure} label="Tokens a second" note=${played}>
      ${number(last("sampled_tokens_per_second"))}
    <//>
  </div>`;
}

const evaluationName = ({ stage, step }) =>
  stage === "train" ? `check at step ${count(step)}` : `${STAGES[stage].toLowerCase()} test`;

function timing(job, { values, activity }) {
  if (job.status !== "running") {
    const status = sentence(job.status);
    if (job.ran_seconds == null) return status;
    const time = duration(job.ran_seconds);
    return isOver(job) ? `Ran for ${time}` : `${status}, after running for ${time}`;
  }
  const left = job.spec.training.steps - job.step;
  if (left <= 0)
    return activity
      ? `${activity.phase}: ${count(activity.done)} of ${count(activity.total)}`
      : "Finishing";
  const recent = values.seconds.slice(-10);
  return `About ${duration((left * recent.reduce((sum, each) => sum + each)) / recent.length)} left`;
}
