data.graphs.forEach(link);
const drawing = new Drawing();
const allNodes = data.graphs.flatMap((graph) => graph.nodes);
const blame = data.verdict?.blame;

/** The node that has a tensor or, where a pass removed that, the one that stands for its maker. */
function nodeFor(tensor, maker, nodes) {
  const has = (node) => node.tensors.includes(tensor);
  const standsFor = (node) => !node.role && node.origin.some(([name]) => name === maker);
  return nodes.find((node) => has(node) && standsFor(node)) ?? nodes.find(has) ??
    nodes.find(standsFor) ?? nodes.find((node) => node.name === tensor);
}

function show(node, tensor) {
  if (node) return drawing.jump(node);
  fill(byId("details"), [html("p", "No converted node has the tensor ", code(tensor), ".")]);
  drawing.focus();
}

const blamed = blame?.tensor && nodeFor(blame.tensor, blame.node, blame.inside ? allNodes : data.graphs[0].nodes);
if (blamed && !data.verdict.passed) blamed.isBlamed = blamed.differs = true;

showHeading();
showBlame((tensor) => show(blamed, tensor));
showMessages();
showInterface();
showPlot((tensor) => show(nodeFor(tensor, diffOf.get(tensor).node, data.graphs[0].nodes), tensor));
showCoverage(show);
showLegend();
showOperators();
showPasses();
drawing.open(data.graphs[0]);
connectSearch(allNodes, drawing);
connectPointer(drawing);
connectKeys(drawing);
if (blamed) drawing.reveal(blamed);
