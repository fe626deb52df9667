// Narrows the cards, the timeline and the maps to what all menus keep.

function startFilters(maps) {
  const form = byId('filters');
  if (!form) return;
  const menus = all('select', form);
  const cards = all('main .card').map((card) => [card, Number(card.dataset.number)]);
  const bars = all('.bar').map((bar) => [bar, Number(bar.dataset.opens)]);
  const groups = all('[data-counts]').map((group) => [group, all('.card', group)]);

  function apply() {
    const chosen = menus.filter((menu) => menu.value).map((menu) => menu.selectedOptions[0]);
    const sets = chosen.map((option) => new Set(numbersIn(option.dataset.keeps)));
    const keeps = (number) => sets.every((set) => set.has(number));
    // The maps measure the page, which is quick only before the cards change.
    for (const map of maps) map.filter(keeps);
    for (const [target, number] of [...cards, ...bars]) show(target, keeps(number));
    for (const [group, own] of groups) recount(group, own);
    for (const row of all('.lanes')) showIfUsed(row);
    tell(chosen, cards.filter(([card]) => !card.hidden).length);
  }

  function recount(group, own) {
    const count = own.filter((card) => !card.hidden).length;
    const whole = grouped(own.length);
    const text = count < own.length ? `${grouped(count)} of ${whole}` : whole;
    show(group, count > 0);
    group.querySelector('.count')?.replaceChildren(text);
  }

  function showIfUsed(row) {
    const isUsed = Boolean(row.querySelector('.bar:not([hidden])'));
    show(row, isUsed);
    show(row.previousElementSibling, isUsed);
  }

  // It names the choices, because a printed page has no menus.
  function tell(chosen, count) {
    const names = chosen.map((option) => `“${option.text.replace(/ \([\d,]+\)$/, '')}”`);
    const part = `${grouped(count)} of ${grouped(cards.length)}`;
    show(byId('filtered'), chosen.length > 0);
    show(byId('no-match'), count === 0);
    byId('shown').textContent = `Filtered by ${names.join(' and ')}, this page shows ${part}.`;
  }

  function showAll() {
    form.reset();
    apply();
  }

  form.addEventListener('change', apply);
  byId('show-all').addEventListener('click', () => {
    showAll();
    menus[0].focus();
  });
  // A link to a part that is filtered out would lead nowhere.
  for (const link of all('.tiles a[href], nav a')) {
    link.addEventListener('click', () => byId(link.hash.slice(1)).hidden && showAll());
  }
}
