data.graphs.forEach(link);
const drawing = new Drawing();

/** The node that has a tensor or, where a pass removed that, the one that stands for its maker. */
function nodeFor(tensor) {
  const { nodes } = data.graphs[0];
  const { blame } = data.verdict;
  const maker = tensor === blame?.tensor ? blame.node : diffOf.get(tensor)?.node;
  return nodes.find((node) => node.tensors.includes(tensor)) ??
    nodes.find((node) => node.origin.some(([name]) => name === maker)) ??
    nodes.find((node) => node.name === tensor);
}

function showTensor(tensor) {
  const node = nodeFor(tensor);
  if (node) drawing.reveal(node);
  else fill(byId("details"), [html("p", "No converted node has the tensor ", code(tensor), ".")]);
  byId("graph").scrollIntoView({ block: "nearest" });
}

showHeading();
showBlame(showTensor);
showMessages();
showInterface();
showPlot(showTensor);
showOperators();
showPasses();
drawing.open(data.graphs[0]);
connectSearch(data.graphs.flatMap((graph) => graph.nodes), drawing);
const blamed = data.verdict?.blame && nodeFor(data.verdict.blame.tensor);
if (blamed) drawing.reveal(blamed);
