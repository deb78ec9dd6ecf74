// Numbers and times as people read them.

export const NONE = "–";

function formatter(options) {
  const format = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? NONE : format.format(value + 0).replace("-", "−"));
}

export const count = formatter({});
export const whole = formatter({ maximumFractionDigits: 0, useGrouping: false });
export const bytes = (size) => {
  const power = Math.min(3, Math.floor(Math.log10(size || 1) / 3));
  return `${count(Number((size / 1000 ** power).toPrecision(3)))} ${["B", "kB", "MB", "GB"][power]}`;
};
/** Exact, as the manual gives limits: "1 GiB", or "900,000 bytes". */
export function byteLimit(size) {
  const power = [3, 2, 1].find((each) => size % 1024 ** each === 0) ?? 0;
  return `${count(size / 1024 ** power)} ${["bytes", "KiB", "MiB", "GiB"][power]}`;
}
export const percent = formatter({ style: "percent", maximumFractionDigits: 1 });
export const wholePercent = formatter({ style: "percent" });
export const number = formatter({ maximumSignificantDigits: 3, notation: "compact" });
export const fixed = formatter({
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
  signDisplay: "negative",
});
export const signed = formatter({
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
  signDisplay: "exceptZero",
});
const signedWhole = formatter({ maximumFractionDigits: 0, signDisplay: "exceptZero" });

export const points = (share) => signedWhole(share * 100);
export const range = ([low, high], format) => `${format(low)} to ${format(high)}`;
export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

const SPELLINGS = { gpu: "GPU", gpus: "GPUs", cpu: "CPU", lora: "LoRA", vllm: "vLLM" };

/** `max_gpus` gives "Max GPUs". */
export function sentence(name) {
  const words = name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
  return words.replace(/\b(gpus?|cpu|lora|vllm)\b/gi, (word) => SPELLINGS[word.toLowerCase()]);
}

export function duration(seconds) {
  if (seconds < 60) return `${Math.max(0, Math.round(seconds))} s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 48 * 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${Math.round(minutes / 1440)} days`;
}

export function ago(time) {
  const seconds = (Date.now() - new Date(time)) / 1000;
  if (seconds < 60) return "just now";
  return `${duration(seconds).replace(/ h .*/, " h")} ago`;
}
