// Settings that the job has and the form has no field for: unknown keys, and those of another kind
// of job. They are shown too, so that nothing is sent unseen and every problem can be put right.

import { isMapping, isUnder, setAt, valueAt } from "../lib/paths.js";
import { html } from "../lib/view.js";
import { useForm } from "./draft.js";
import { Field, idOf } from "./field.js";
import { same } from "./values.js";

/** `known` are all the fields of the schema, and `shown` those in the form. */
export function straysSection(job, shown, known, problems) {
  const paths = [...shown, ...known].map(({ path }) => path);
  const fields = strays(job, [], shown)
    .filter(
      ({ keys, value }) =>
        !saysNothing(keys, value, known) ||
        problems.some(({ field }) => isUnder(field, keys.join("."))),
    )
    .map(({ keys, value }) => ({
      id: `stray-${encodeURIComponent(JSON.stringify(keys))}`,
      path: keys.join("."),
      label: keys.join("."),
      Field: StrayField,
      readOnly: true,
      exists: (path) => paths.some((each) => isUnder(each, path)),
      keys,
      value,
    }));
  return (
    fields.length > 0 && {
      title: "Other settings",
      about: "The job has these too. They are unknown, or don't go with the choices above.",
      layout: "halves",
      fields,
    }
  );
}

function strays(section, above, shown) {
  return Object.entries(section).flatMap(([key, value]) => {
    const keys = [...above, key];
    const path = keys.join(".");
    if (!key || key.includes(".")) return [{ keys, value }];
    const hasInner = shown.some((about) => about.path.startsWith(`${path}.`));
    if (hasInner && isMapping(value)) return strays(value, keys, shown);
    const own = shown.find((about) => about.path === path);
    return own && (!own.isSwitch || value === null || isMapping(value)) ? [] : [{ keys, value }];
  });
}

/** A stored job spells out defaults that its kind has no use for. */
function saysNothing(keys, value, known) {
  const path = keys.join(".");
  if (keys.at(-1).includes(".") || !known.some((about) => isUnder(about.path, path))) return false;
  if (isMapping(value))
    return Object.entries(value).every(([key, inner]) => saysNothing([...keys, key], inner, known));
  return value === null || same(value, known.find((about) => about.path === path)?.default);
}

function StrayField({ about }) {
  const { draft, change, problems } = useForm();
  const { keys, path, value } = about;
  const meant = meantPath(about, problems.get(idOf(about))?.[0] ?? "");
  const canMove = meant && !isMapping(valueAt(draft.job, meant));

  function remove({ job }) {
    delete keys.slice(0, -1).reduce((section, key) => section[key], job)[keys.at(-1)];
  }

  function move(edited) {
    remove(edited);
    setAt(edited.job, meant, value);
  }

  // The button goes with its field, and would take the focus to the top of the page.
  const doing = (edit) => (event) => {
    event.target.closest(".card").previousElementSibling.querySelector("[name]")?.focus();
    change(edit);
  };
  return html`<${Field} about=${about}>
    ${canMove && html`<button type="button" onClick=${doing(move)}>Move to ${meant}</button>`}
    <button type="button" aria-label="Remove ${path}" onClick=${doing(remove)}>Remove</button>
  <//>`;
}

/** The service suggests a key beside the unknown one, or a whole path. */
function meantPath({ keys, path, exists }, message) {
  if (keys.at(-1).includes(".") && exists(path)) return path;
  const [, word] = message.match(/^(?:Unknown key|No such option)\. Did you mean '(.+?)'/) ?? [];
  return word && [[...keys.slice(0, -1), word].join("."), word].find(exists);
}
