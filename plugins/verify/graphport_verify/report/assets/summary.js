// The heading and the tables.

function amount(bytes) {
  const unit = [[1e9, "GB"], [1e6, "MB"], [1e3, "kB"]].find(([size]) => bytes >= size);
  return unit ? `${(bytes / unit[0]).toFixed(1)} ${unit[1]}` : `${bytes} bytes`;
}

function duration(seconds) {
  return seconds >= 1 ? `${seconds.toFixed(2)} s` : `${(seconds * 1000).toFixed(1)} ms`;
}

function bar(share, kind = "") {
  const element = html(`span.bar.${kind}`);
  element.style.width = share ? `max(2px, ${100 * share}%)` : 0;
  return element;
}

function showHeading() {
  const { before, after, verdict } = data;
  document.title = visible(`${data.source} → ${data.file}`);
  fill(byId("title"), [data.source, muted(" → "), data.file]);
  fill(byId("subtitle"), [`From ${data.format} · to ${data.target} · by Graphport ${data.version}`]);
  const mood = verdict?.passed === false ? "bad" : verdict?.headline.startsWith("Verified") ? "good" : "doubt";
  const figure = (kind, value, label, ...more) => html("div", html(kind, value), html("span", label), ...more);
  const wrong = verdict?.outputs.filter((output) => output.status === "differs").length;
  const [covered, ...missed] = verdict?.coverage ?? [];
  fill(byId("figures"), [
    figure("b", `${count(before.nodes)} → ${count(after.nodes)}`, "nodes that compute"),
    figure("b", `${amount(before.bytes)} → ${amount(after.bytes)}`, "size"),
    figure(`b.${mood}`, verdict?.headline ?? "Not verified", verdict?.runtimes ?? "add --verify",
      wrong > 0 && data.outputs.length > 1 && html("span", `${count(wrong)} of ${count(data.outputs.length)} outputs wrong`),
      covered && html(missed.length ? "span.doubt" : "span", covered)),
  ]);
}

function showMessages() {
  const lines = [
    data.kept && html("p", "The rejected model is ", code(data.file), ". The earlier ", code(data.kept), " is untouched."),
    ...[data.verdict?.failure].filter(Boolean).map((text) => html("p.bad", text)),
    ...data.warnings.map((text) => html("p.doubt", text)),
    ...[...data.notes, ...(data.verdict?.notes ?? [])].map((text) => html("p", text)),
  ].filter(Boolean);
  add(byId("messages"), folded(lines, 5)).hidden = !lines.length;
}

function showBlame(showTensor) {
  const blame = data.verdict?.blame;
  if (!blame) return;
  const link = blame.tensor && button("link", () => showTensor(blame.tensor), "Show in the graph");
  byId("blame").classList.toggle("mended", data.verdict.passed);
  add(byId("blame"), [
    html("h2", blame.title),
    html("p", html("b", capitalized(blame.headline)), ". ", link),
    table([], blame.facts.map(([label, text]) => [muted(label), text])),
  ]).hidden = false;
}

function showCoverage(showNode) {
  const [, ...missed] = data.verdict?.coverage ?? [];
  const first = data.graphs.flatMap((graph) => graph.nodes).find((node) => node.unreached && !node.role);
  add(byId("coverage"), [
    missed.map((text) => html("p", capitalized(text))),
    html("p.muted", "The verdict says nothing about these. To reach them, give inputs with --inputs. ",
      first && button("link", () => showNode(first), "Show in the graph")),
  ]).hidden = !missed.length;
}

function showInterface() {
  const { outputs = [], stages = [], trials = [] } = data.verdict ?? {};
  const judged = new Map(outputs.map((output) => [output.name, output]));
  const status = (item) => item && [
    html(`b.${{ matches: "good", differs: "bad" }[item.status] ?? "doubt"}`, item.status),
    html("p.muted", item.detail),
  ];
  const entries = [
    ...data.inputs.map(([name, type]) => ["input", typed(code(name), type)]),
    ...data.outputs.map(([name, type]) => ["output", typed(code(name), type), judged.get(name)]),
    ...data.state.map(([name, type]) => ["state", typed(code(name), type)]),
    ...stages.map((stage) => ["stage", ["up to ", code(stage.name)], stage]),
  ];
  // What differs comes first, and then what could not be checked.
  const rank = ([, , item]) => (item?.status === "differs" ? 0 : item && item.status !== "matches" ? 1 : 2);
  const rows = entries.sort((a, b) => rank(a) - rank(b)).map(([kind, what, item]) => [muted(kind), what, status(item)]);
  add(byId("interface"), [
    table([], rows),
    folded(trials.map((shapes) => html("p.muted", `Tried ${shapes}`)), 2),
  ]);
}

function showOperators() {
  const [before, after] = [data.before, data.after].map((size) => new Map(size.operators));
  const most = (name) => Math.max(before.get(name) ?? 0, after.get(name) ?? 0);
  const names = [...new Set([...after.keys(), ...before.keys()])].sort((a, b) => most(b) - most(a));
  const share = (counts, name) => (counts.get(name) ?? 0) / most(names[0]);
  const cell = (counts, name) => (counts.has(name) ? count(counts.get(name)) : muted("–"));
  const rows = names.map((name) => [
    code(name), cell(before, name), cell(after, name),
    [bar(share(before, name), "before"), bar(share(after, name))],
  ]);
  add(byId("operators"), [
    table([["Operator"], ["Source", "number"], ["Converted", "number"], ["", "bars"]], rows),
    html("p.muted", "Each side has its own format's names. Inputs, weights and outputs count on neither."),
  ]);
}

function showPasses() {
  const longest = largest(data.passes.map((pass) => pass.seconds));
  const change = ([name, by]) =>
    html(`span.change.${by > 0 ? "added" : ""}`, `${by > 0 ? "+" : "−"}${count(Math.abs(by))} ${name}`);
  const effect = (pass) => [
    ...pass.operators.map(change),
    pass.changed && !pass.operators.length && html("span.change", "same operators"),
    html("p.muted", pass.summary),
  ];
  const listing = (passes) => table(
    [["Pass"], ["What it did"], ["Time", "number"], ["", "bars"]],
    passes.map((pass) => [
      [code(pass.name), html("p.muted", pass.phase, pass.runs > 1 && `, ${pass.runs} runs`)],
      effect(pass), duration(pass.seconds), bar(pass.seconds / longest),
    ]),
  );
  const [busy, idle] = [true, false].map((flag) => data.passes.filter((p) => p.changed === flag));
  const time = (passes) => duration(passes.reduce((sum, pass) => sum + pass.seconds, 0));
  const others = html("summary", `${idle.length} passes changed nothing, in ${time(idle)}`);
  add(byId("passes"), [
    busy.length > 0 && listing(busy),
    idle.length > 0 && html("details", others, listing(idle)),
    html("p.muted", "Passes work on Graphport's own operators, which a target may call otherwise."),
  ]);
}
