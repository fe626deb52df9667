// Shows one card large, with its whole pictures.

function startViewer(maps) {
  const viewer = byId('viewer');
  let number = 0;
  const mapOf = () => maps.find((map) => map.has(number));

  document.addEventListener('click', (event) => {
    const link = event.target.closest('[data-opens]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    number = Number(link.dataset.opens);
    const card = document.querySelector(`main .card[data-number="${number}"]`).cloneNode(true);
    card.removeAttribute('id');
    card.hidden = false;
    all('[data-opens]', card).forEach(showWhole);
    byId('viewer-card').replaceChildren(card);
    show(byId('viewer-map'), Boolean(mapOf()));
    viewer.showModal();
  });
  byId('viewer-close').addEventListener('click', () => viewer.close());
  byId('viewer-map').addEventListener('click', () => {
    viewer.close();
    mapOf().reveal(number);
  });
  viewer.addEventListener('click', (event) => {
    const box = viewer.getBoundingClientRect();
    const isBeside = event.clientX < box.left || event.clientX > box.right;
    const isAboveOrBelow = event.clientY < box.top || event.clientY > box.bottom;
    if (event.target === viewer && (isBeside || isAboveOrBelow)) viewer.close();
  });
}

// A long list has no room for all whole pictures. Those are then only in the page's folder.
function showWhole(link) {
  const image = link.querySelector('img');
  const caption = link.parentElement.querySelector('figcaption');
  const name = link.getAttribute('href');
  link.replaceWith(image);
  if (link.dataset.whole) image.src = `data:image/jpeg;base64,${link.dataset.whole}`;
  const file = new Image();
  file.addEventListener('load', () => {
    if (!link.dataset.whole) image.src = name;
    const full = element('a', '', 'Open it at full size');
    full.href = name;
    caption.append(' · ', full);
  });
  file.addEventListener('error', () => {
    if (link.dataset.whole) return;
    caption.append(` · This is a small copy. The picture ${name} is not beside this page.`);
  });
  file.src = name;
}
