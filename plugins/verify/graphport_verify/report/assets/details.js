// The pane beside the drawing: search results, and the facts of the selected node.

const MOST_LISTED = 100;

const part = (heading, rows) => rows.length > 0 && html("div", html("h3", heading), table([], rows.map((row) => [row])));

function showDetails(node, drawing) {
  if (!node) {
    fill(byId("details"), [
      html("p", "Select a node to see its attributes, its error and the source nodes it stands for."),
      html("p.muted", "Scroll or drag to move, and Ctrl+scroll to zoom. The strip on the left shows the whole graph."),
      part("Keys", KEYS.map(([keys, effect]) => html("div.typed", code(keys), muted(effect)))),
    ]);
    return;
  }
  const link = (other) => button("link", () => drawing.jump(other), code(other.name));
  const error = (names) => {
    const found = names.map((name) => diffOf.get(name)).filter((r) => r && !node.graph.owner);
    const diff = found.find((each) => each.differs) ?? found[0];
    return diff && html(`div.${diff.differs ? "bad" : "good"}`, diff.text);
  };
  const readers = [...node.readers];
  fill(byId("details"), [
    html("h2", node.op), code(node.name),
    node.kind !== node.op && html("p.muted", `Graphport's operator ${node.kind}`),
    node.unreached && html("p.doubt", "No trial reached this node."),
    node.isBlamed && node.graph.owner && html("p.bad", data.verdict.blame.facts.find(([label]) => label === "tensor")[1]),
    part("From the source nodes", node.origin.map(([name, op]) => typed(code(name), op))),
    part("Nested graphs", node.bodies.map((body) => html("div.typed",
      button("link", () => drawing.enter(body), body.title), body.unreached && html("span.doubt", "not reached")))),
    part("Outputs", node.outputs.map((output) =>
      [typed(code(output.names.join(", ") || "unnamed"), output.type), error(output.names)])),
    part("Inputs", node.inputs.map((input) =>
      typed("node" in input ? link(node.graph.nodes[input.node]) : code(input.constant), input.type))),
    part("Weights in the source", node.weights.slice(0, MOST_LISTED).map(code)),
    part("Attributes", node.attributes.map(([name, value]) => typed(code(name), value))),
    part("Read by", readers.slice(0, MOST_LISTED).map((reader) => typed(link(reader), reader.op))),
    readers.length > MOST_LISTED && html("p.muted", `and ${count(readers.length - MOST_LISTED)} more`),
  ]).scrollTop = 0;
}

function connectSearch(nodes, drawing) {
  const [field, results] = [byId("search"), byId("results")];
  const names = (node) => [node.name, node.op, node.kind, ...node.tensors, ...node.weights, ...node.origin.flat()];
  const texts = nodes.map((node) => names(node).join("\n").toLowerCase());
  let matches = [];

  function goTo(at) {
    const first = at - (at % MOST_LISTED);
    const entries = matches.slice(first, first + MOST_LISTED).map((node, offset) => {
      const choose = () => {
        goTo(first + offset);
        field.focus({ preventScroll: true });
      };
      const entry = button(first + offset === at ? "current" : "", choose, node.op, " ", muted(code(node.name)));
      return Object.assign(entry, { tabIndex: -1 }); // The field's keys go through them.
    });
    fill(results, entries).hidden = !matches.length;
    field.onkeydown = (event) => {
      const step = { Enter: event.shiftKey ? -1 : 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (event.key === "Escape") drawing.focus();
      else if (step && matches.length) goTo((at + step + matches.length) % matches.length);
      else return;
      event.preventDefault();
    };
    const none = field.value.trim() ? "no match" : "";
    fill(byId("found"), [matches.length ? `${count(at + 1)} of ${count(matches.length)}` : none]);
    if (!matches.length) return;
    results.scrollTop = entries[at - first].offsetTop - results.offsetTop - results.clientHeight / 2;
    drawing.reveal(matches[at]);
    drawing.bringIntoView();
  }

  field.oninput = () => {
    const wanted = field.value.trim().toLowerCase();
    const found = wanted ? nodes.filter((_, at) => texts[at].includes(wanted)) : [];
    const exact = found.filter((node) => names(node).some((name) => name.toLowerCase() === wanted));
    matches = [...new Set([...exact, ...found])];
    drawing.mark(matches);
    goTo(0);
  };
  goTo(0);
}
