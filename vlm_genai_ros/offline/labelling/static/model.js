// What a tab knows and where it is, with the questions that the other parts ask about that.

export const page = {
  state: null, // The server's latest word.
  check: '',
  streams: [],
  queue: [], // The frame that is asked about, then the next.
  cursor: null, // Another frame that the person went to look at.
  anchor: null, // Where a new stretch starts, on the cursor's stream.
  opened: null, // The mark that the person went to. An answer corrects all of it.
  point: null, // Where the person has pointed in the frame, while the answer is still to come.
  guess: null, // What the scout makes of the frame.
  history: [], // The steps that can be undone.
  pending: 0, // Requests that are under way.
};

export const shown = () => page.cursor ?? page.queue[0];
export const same = (a, b) => a?.stream === b?.stream && a?.index === b?.index;
export const pictureUrl = ({ stream, index }) => `frames/${stream}/${index}.jpg`;
export const currentCheck = () => page.state.checks.find(({ name }) => name === page.check);
export const isYesOrNo = (check) => check.answers.join() === 'yes,no';
export const colourOf = (check, answer) => check.colours[check.answers.indexOf(answer)];

export function answerKeys(check) {
  return isYesOrNo(check) ? ['y', 'n'] : check.answers.map((_, index) => `${index + 1}`);
}

// The current check's answers. Just after a turn to another check, they are still to come.
export const marks = () => (page.state.check === page.check ? page.state.marks : []);

export function marksOn(stream, first, last = first) {
  return marks().filter((mark) => mark.stream === stream && mark.first <= last && mark.last >= first);
}

// The first and the last of the frames that an answer would be about.
export function selection() {
  if (page.opened) return [page.opened.first, page.opened.last];
  const { index } = shown();
  return [index, page.anchor ?? index].sort((a, b) => a - b);
}
