// The page is built from elements and text nodes only, so no name can ever be markup.

/** `element('td.number', { title }, child, ...)`. Children may be lists, and those that are false or absent are left out. */
export function element(selector, ...contents) {
  const [tag, ...classes] = selector.split('.');
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (contents[0]?.constructor === Object) Object.assign(node, contents.shift());
  node.append(...contents.flat(Infinity).filter((child) => child !== false && child !== undefined && child !== null));
  return node;
}

/** Keeps a right-to-left name from reordering the text around it. */
export const name = (text) => element('bdi', text);

export const chip = (text, tone = 'plain') => element(`span.chip.${tone}`, name(text));

export const button = (label, onclick, disabled = false) =>
  element('button', { type: 'button', onclick, disabled }, label);

export const heading = (title, count) => element('h2', title, count !== undefined && element('span.count', count));

/** Each row is a list of cells. */
export function table(columns, rows, ifEmpty) {
  if (rows.length === 0) return element('p.empty', ifEmpty);
  const row = (tag, cells) =>
    element(
      'tr',
      cells.map((cell) => element(tag, cell)),
    );
  return element(
    'div.scroll',
    element(
      'table',
      element('thead', row('th', columns)),
      element(
        'tbody',
        rows.map((cells) => row('td', cells)),
      ),
    ),
  );
}

const drawn = new Map();

/** Draws a part again only when its data has changed, so that focus and selection elsewhere survive. */
export function draw(id, data, contentsOf) {
  const key = JSON.stringify(data);
  if (drawn.get(id) === key) return;
  drawn.set(id, key);
  patch(document.getElementById(id), element('div', contentsOf(data)));
}

/** Keeps the elements that stay, or a click on a button beside a busy counter would never complete. */
function patch(parent, fresh) {
  const [before, after] = [[...parent.childNodes], [...fresh.childNodes]];
  after.forEach((node, index) => {
    const old = before[index];
    if (!old) parent.append(node);
    else if (!old.cloneNode().isEqualNode(node.cloneNode())) old.replaceWith(node);
    else if (node instanceof HTMLElement) {
      old.onclick = node.onclick;
      patch(old, node);
    }
  });
  for (const old of before.slice(after.length)) old.remove();
}
