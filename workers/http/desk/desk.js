// Rulings are written to localStorage and sent from there, so the page never waits for the
// server, and an outage or a closed tab loses none.
const $ = (selector) => document.querySelector(selector);
const me = document.body.dataset.me;
const randomId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(16);
const tab = randomId();
const UNSENT = `douse/unsent/${encodeURIComponent(me)}/`;
const DONE = { uphold: "Upheld", pardon: "Pardoned", skip: "Skipped", undo: "Undone" };
const PAUSED = "Paused while you were away. Press a key, or tap, to go on.";
const HELD = "The rest are with other moderators, or skipped until you reload.";
const OFFLINE = "No connection. Rulings kept in this browser until it is back:";
const IN_HAND = 2; // The card on show, and the next.
const POLL_MS = 3000;
const IDLE_MS = 10 * 60 * 1000; // After this, the cards in hand are left for others to take.
const REACTION_MS = 700; // A ruling this soon after a card was replaced was meant for the old one.

let hand = [];
let skipped = [];
const past = [];
let lastInput = Date.now(), lastRuling = 0, lastReplaced = 0, syncing = false, again = false;

async function post(path, body) {
  const response = await fetch(`/desk/${path}`, {
    method: "POST",
    headers: { "X-Desk": encodeURIComponent(me) },
    body: JSON.stringify(body),
    keepalive: true,
    signal: AbortSignal.timeout(30000),
  });
  if (response.status === 401 && me) location.reload();
  const reply = await response.json();
  if (!response.ok) throw Object.assign(new Error(reply.error.message), { code: response.status });
  return reply;
}

const unsent = () => Object.keys(localStorage).filter((name) => name.startsWith(UNSENT)).sort();
const claims = (items) => Object.fromEntries(items.map(({ key, digest }) => [key, digest]));
const view = () => Object.fromEntries(new FormData($("#view")));
const nameOf = (card) => card.querySelector(".facts > :last-child").textContent;

// A screen reader would announce the same words again.
function say(selector, words) {
  if ($(selector).textContent !== words) $(selector).textContent = words;
}

function rule(card, decision, label) {
  const ruling = { ...card.dataset, tab, request_id: randomId(), decision, label, about: nameOf(card) };
  lastRuling = Math.max(Date.now(), lastRuling + 1);
  const name = `${UNSENT}${lastRuling}/${tab}`;
  localStorage.setItem(name, JSON.stringify({ ...ruling, overrule: !$("#stage") }));
}

async function sendRulings() {
  for (let name; ([name] = unsent()).length; localStorage.removeItem(name)) {
    const ruling = JSON.parse(localStorage.getItem(name));
    if (!ruling) continue; // Another tab has just sent it.
    await post("rule", ruling).catch((error) => {
      if (![400, 409].includes(error.code)) throw error;
      say("#problem", `Your ruling on ${ruling.about} was not recorded. ${error.message}`);
    });
  }
}

async function refill() {
  const asked = JSON.stringify(view());
  const isAway = Date.now() - lastInput > IDLE_MS;
  if (isAway) hand = [];
  const keep = claims(hand.map((card) => card.dataset));
  const want = isAway ? 0 : Math.max(0, IN_HAND - hand.length);
  const reply = await post("hold", { tab, view: view(), want, keep, skipped });
  if (asked !== JSON.stringify(view())) return;
  if (reply.lost.includes(hand[0]?.dataset.key)) {
    say("#problem", "That comment was edited, erased or taken by someone else.");
    lastReplaced = Date.now();
  }
  hand = hand.filter((card) => !reply.lost.includes(card.dataset.key));
  again ||= reply.lost.length > 0;
  for (const html of reply.items) {
    const card = new DOMParser().parseFromString(html, "text/html").body.firstElementChild;
    if (!hand.some((held) => held.dataset.key === card.dataset.key)) hand.push(card);
  }
  $("#summary").innerHTML = reply.summary;
  if (!again) show(!reply.waiting ? "All clear." : isAway ? PAUSED : HELD);
}

async function sync() {
  again = true;
  if (syncing) return;
  syncing = true;
  try {
    while (again) {
      again = false;
      await sendRulings();
      if ($("#stage")) await refill();
    }
    say("#offline", "");
  } catch {
    say("#offline", `${OFFLINE} ${unsent().length}.`);
  }
  syncing = false;
}

function veil(within) {
  for (const text of within.querySelectorAll(".veil > :first-child")) text.inert = $("#blur").checked;
}

function show(whyEmpty = "") {
  const [card] = hand;
  say("#empty", whyEmpty);
  $("#empty").hidden = Boolean(card) || !whyEmpty;
  const isChoosing = document.activeElement.closest("#view, header");
  if (!card && whyEmpty && document.activeElement === document.body) $("#empty").focus();
  if ($("#stage").firstChild === (card ?? null)) return;
  $("#stage").replaceChildren(...hand.slice(0, 1));
  if (!card) return;
  veil(card);
  const text = card.querySelector(".text");
  text.scrollTop = (text.querySelector("mark")?.offsetTop ?? 0) - text.clientHeight / 2;
  scrollTo(0, 0);
  if (!isChoosing) card.focus({ preventScroll: true });
}

function act(button) {
  const { do: action, label } = button.dataset;
  const strike = button.closest(".strike");
  if (action === "reveal") {
    for (const text of button.closest("article").querySelectorAll("[inert]")) text.inert = false;
    return button.previousElementSibling.focus();
  }
  if (strike) {
    rule(strike, action);
    strike.querySelector("[role=status]").textContent = `${DONE[action]} by ${me}`;
    return sync();
  }
  if (!(action === "undo" ? past : hand).length) return;
  if (action !== "undo" && Date.now() - lastReplaced < REACTION_MS) return;
  const { card, action: undone } = action === "undo" ? past.pop() : { card: hand.shift() };
  const { key } = card.dataset;
  if (undone) hand = [card, ...hand.filter((held) => held.dataset.key !== key)];
  else past.push({ card, action });
  past.splice(0, past.length - 50);
  if (action === "skip") skipped = [...skipped.slice(-999), key];
  else if (undone === "skip") skipped = skipped.filter((other) => other !== key);
  else rule(card, action, label);
  say("#status", `${DONE[action]}: ${nameOf(card)}`);
  say("#problem", "");
  show();
  sync();
}

const postAndReload = (path, body) =>
  post(path, body).then(() => location.reload(), (error) => say("#problem", error.message));
const signIn = (token) => postAndReload("sign-in", { token });

// A link's token is in its fragment, which reaches no server's log. It must not stay in history.
function followLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  history.replaceState(null, "", location.pathname + location.search);
  if (token) signIn(token);
}
followLink();
addEventListener("hashchange", followLink);

if (me) {
  for (const box of [$("#blur"), $("#keys")]) {
    box.checked = JSON.parse(localStorage.getItem(`douse/${box.id}`) ?? box.checked);
    box.onchange = () => (localStorage.setItem(`douse/${box.id}`, box.checked), veil(document));
  }
  $("#sign-out").onclick = () => sendRulings().catch(() => {}).then(() => postAndReload("sign-out", {}));
  addEventListener("click", ({ target }) => {
    if (target.closest("[data-do]")) act(target.closest("[data-do]"));
    if (!target.closest("details")) $("details").open = false;
  });
  veil(document);
  setInterval(sync, POLL_MS);
  sync();
} else {
  $("#sign-in").onsubmit = (event) => (event.preventDefault(), signIn($("#token").value));
}

if ($("#stage")) {
  let byPointer = false;
  addEventListener("pointerdown", () => ([lastInput, byPointer] = [Date.now(), true]));
  addEventListener("keydown", (event) => {
    [lastInput, byPointer] = [Date.now(), false];
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!$("#keys").checked || event.target.matches("select")) return;
    // On a Cyrillic or Arabic keyboard, the key in the same place will do.
    const key = /^[a-z0-9]$/i.test(event.key) ? event.key : event.code.replace(/^(Key|Digit)/, "");
    $(`[aria-keyshortcuts="${CSS.escape(key)}" i]`)?.click();
  });
  $("#view").onchange = ({ target }) => {
    history.replaceState(null, "", `?${new URLSearchParams(view())}`);
    if (byPointer) target.blur();
    hand = [];
    show();
    sync();
  };
  addEventListener("pagehide", () => {
    const rulings = unsent().map((name) => JSON.parse(localStorage.getItem(name)));
    if (rulings.length) post("rule", rulings[0]).catch(() => {});
    post("hold", { tab, keep: claims(rulings), closing: true }).catch(() => {});
  });
  addEventListener("pageshow", (event) => event.persisted && location.reload());
}
