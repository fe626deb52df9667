// The page can be read without all this, which adds local time, filters, zoom and the viewer.

document.documentElement.classList.add('live');

document.addEventListener('DOMContentLoaded', () => {
  localiseTimes();
  const maps = all('.map').map((root) => new ThingMap(root));
  startFilters(maps);
  startViewer(maps);
});

// Paper cannot be unfolded.
window.addEventListener('beforeprint', () => {
  for (const details of all('details')) details.open = true;
});
