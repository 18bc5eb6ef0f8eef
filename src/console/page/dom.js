// The page is built from elements and text nodes only, so no name can ever be markup.

/**
 * Lists are flattened, and what is false or absent is left out.
 * @typedef {Node | string | number | false | null | undefined | readonly Content[]} Content
 */

/**
 * `element('td', { class: 'number' }, child, ...)`. An attribute that is false or absent is left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | undefined>} attributes
 * @param {Content[]} contents
 */
export function element(tag, attributes = {}, ...contents) {
  const node = document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) node.setAttribute(key, String(value));
  }
  node.append(...nodesOf(contents));
  return node;
}

/** @type {(content: Content) => (Node | string)[]} */
function nodesOf(content) {
  if (content instanceof Node) return [content];
  if (content === false || content === null || content === undefined) return [];
  return typeof content === 'object' ? content.flatMap(nodesOf) : [String(content)];
}

/** @type {Map<string, string>} */
const drawn = new Map();

/**
 * Draws a part again only when its data has changed.
 * @template Data
 * @param {string} id
 * @param {Data} data
 * @param {(data: Data) => Content} contentsOf
 */
export function draw(id, data, contentsOf) {
  const key = JSON.stringify([data]);
  if (drawn.get(id) === key) return;
  drawn.set(id, key);
  patch(/** @type {HTMLElement} */ (document.getElementById(id)), element('div', {}, contentsOf(data)));
}

/** @param {Node} node */
const identityOf = (node) => `${node.nodeName} ${node instanceof HTMLElement ? node.dataset.key : ''}`;

/**
 * Keeps the elements that stay, so that focus, selection and a click under way survive. A row is known by its
 * `data-key`, so that the focus stays with its subject as other rows come and go.
 * @param {HTMLElement} parent
 * @param {HTMLElement} fresh
 */
function patch(parent, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const old of parent.childNodes) {
    if (!spare.get(identityOf(old))?.push(old)) spare.set(identityOf(old), [old]);
  }
  const children = [...fresh.childNodes].map((node) => {
    const old = spare.get(identityOf(node))?.shift();
    if (old instanceof HTMLElement && node instanceof HTMLElement) update(old, node);
    else if (old && old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
    return old ?? node;
  });
  for (const old of [...spare.values()].flat()) old.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = child.nextSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * @param {HTMLElement} old
 * @param {HTMLElement} fresh
 */
function update(old, fresh) {
  for (const key of old.getAttributeNames()) if (!fresh.hasAttribute(key)) old.removeAttribute(key);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  old.onclick = fresh.onclick;
  patch(old, fresh);
}
