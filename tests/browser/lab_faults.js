// Everything that is visibly wrong with the notebook that JupyterLab has open, as sentences.
() => {
  const notebook = jupyterapp.shell.currentWidget.content.node;
  const all = (selector) => [...notebook.querySelectorAll(selector)];
  const quote = (node) => node.textContent.trim().slice(0, 80);
  const faults = [];

  const markup = /`|:::|\*\*|\$\$|\\[a-zA-Z]{2,}|\{[\w:]+\}|\]\(|^:\w+:/;
  // Labels and the keys of measured numbers name their chapter: fig-04-picture, 04-first-boundary.
  const name = /\b[a-z]+-[01]\d\b|\b(ch)?[01]\d-[a-z]+(-\w+|:)/i;
  for (const prose of all(".jp-MarkdownCell .myst")) {
    const texts = document.createTreeWalker(prose, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      const text = texts.currentNode;
      if (text.parentElement.closest("pre, code, .katex")) continue;
      if (markup.test(text.data)) faults.push(`raw markup: ${quote(text)}`);
      if (name.test(text.data)) faults.push(`unresolved name: ${text.data.match(name)[0]}`);
    }
  }
  // jupyterlab-myst puts what it cannot set, mathematics included, in red or yellow.
  for (const error of all('.myst :is(.katex-error, [class*="text-red"], [class*="text-yellow"])'))
    faults.push(`not understood: ${quote(error)}`);
  for (const output of all('[data-mime-type$="jupyter.stderr"], [data-mime-type$="jupyter.error"]'))
    faults.push(`error in an output: ${quote(output)}`);
  return faults;
}
