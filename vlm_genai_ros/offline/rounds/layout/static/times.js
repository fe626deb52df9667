// Writes the page's dates again in the reader's own time zone and manner.

function localiseTimes() {
  const day = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium' });
  const clock = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium' });
  for (const time of all('time')) {
    const date = new Date(time.dateTime);
    const after = time.dataset.after;
    const isSameDay = after && new Date(after).toDateString() === date.toDateString();
    const hour = clock.format(date).replaceAll(' ', '\u00a0');
    time.textContent = isSameDay ? hour : `${day.format(date)}, ${hour}`;
  }
  const zone = clock.resolvedOptions().timeZone.replaceAll('_', ' ');
  byId('zone')?.replaceChildren(`Times are in your own time zone, which is ${zone}.`);
}
