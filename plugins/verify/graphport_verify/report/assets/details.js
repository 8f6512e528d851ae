// The pane beside the drawing: search results, and the facts of the selected node.

const MOST_LISTED = 100;

function showDetails(node, drawing) {
  if (!node) {
    fill(byId("details"), [
      html("p", "Select a node to see its attributes, its error and the source nodes it stands for."),
      html("p.muted", "Scroll or drag to move, and Ctrl+scroll to zoom. The strip on the left shows the whole graph. In the search, Enter goes to the next match."),
    ]);
    return;
  }
  const link = (other) => button("link", () => drawing.reveal(other), code(other.name));
  const part = (heading, rows) => rows.length > 0 && html("div", html("h3", heading), table([], rows.map((row) => [row])));
  const error = (names) => {
    const found = names.map((name) => diffOf.get(name)).filter((r) => r && !node.graph.owner);
    const diff = found.find((each) => each.differs) ?? found[0];
    return diff && html(`div.${diff.differs ? "bad" : "good"}`, diff.text);
  };
  const readers = [...node.readers];
  fill(byId("details"), [
    html("h2", node.op), code(node.name),
    part("From the source nodes", node.origin.map(([name, op]) => typed(code(name), op))),
    part("Nested graphs", node.bodies.map(([name, at]) =>
      button("link", () => drawing.open(data.graphs[at]), name))),
    part("Outputs", node.outputs.map((output) =>
      [typed(code(output.names.join(", ") || "unnamed"), output.type), error(output.names)])),
    part("Inputs", node.inputs.map((input) =>
      typed("node" in input ? link(node.graph.nodes[input.node]) : code(input.constant), input.type))),
    part("Attributes", node.attributes.map(([name, value]) => typed(code(name), value))),
    part("Read by", readers.slice(0, MOST_LISTED).map((reader) => typed(link(reader), reader.op))),
    readers.length > MOST_LISTED && html("p.muted", `and ${count(readers.length - MOST_LISTED)} more`),
  ]).scrollTop = 0;
}

function connectSearch(nodes, drawing) {
  const [field, results] = [byId("search"), byId("results")];
  const names = (node) => [node.name, node.op, ...node.tensors, ...node.origin.flat()];
  const texts = nodes.map((node) => names(node).join("\n").toLowerCase());
  let matches = [];

  function goTo(at) {
    const first = at - (at % MOST_LISTED);
    const entries = matches.slice(first, first + MOST_LISTED).map((node, offset) =>
      button(first + offset === at ? "current" : "", () => goTo(first + offset), node.op, " ", muted(code(node.name))));
    fill(results, entries).hidden = !matches.length;
    field.onkeydown = (event) => {
      if (event.key !== "Enter" || !matches.length) return;
      goTo((at + (event.shiftKey ? matches.length - 1 : 1)) % matches.length);
    };
    const none = field.value.trim() ? "no match" : "";
    fill(byId("found"), [matches.length ? `${count(at + 1)} of ${count(matches.length)}` : none]);
    if (!matches.length) return;
    results.scrollTop = entries[at - first].offsetTop - results.offsetTop - results.clientHeight / 2;
    drawing.reveal(matches[at]);
  }

  field.oninput = () => {
    const wanted = field.value.trim().toLowerCase();
    const found = wanted ? nodes.filter((_, at) => texts[at].includes(wanted)) : [];
    const exact = found.filter((node) => names(node).some((name) => name.toLowerCase() === wanted));
    matches = [...new Set([...exact, ...found])];
    drawing.mark(matches);
    goTo(0);
  };
}
