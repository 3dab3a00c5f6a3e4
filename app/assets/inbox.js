// <tidings-inbox>: a bell, a feed and the person's preferences. Content only ever becomes text nodes.
(() => {
  if (customElements.get("tidings-inbox")) return;
  const HOME = document.currentScript?.src.replace(/\/inbox\.js.*/, "");
  const SAFE_SCHEMES = ["http:", "https:", "mailto:", "tel:"];
  const LABELS = {
    notifications: "Notifications",
    unread: "unread",
    inbox: "Inbox",
    preferences: "Preferences",
    readAll: "Mark all as read",
    read: "Mark as read",
    archive: "Archive",
    empty: "Nothing here yet.",
    more: "Show older",
    arrived: "New notification",
    useChannel: "Use this channel",
    always: "Always",
    topics: "Topics",
    failed: "That did not work. Try again.",
    offline: "Not connected. Trying again…",
  };
  const ICONS = {
    bell: "M4.5 14.5h11l-1.3-2.2V8a4.2 4.2 0 0 0-8.4 0v4.3zM8.3 17h3.4",
    read: "M4.5 10.5l3.5 3.5 7.5-8",
    archive: "M3 4.5h14V8H3zM4.5 8v7.5h11V8M8 11h4",
  };
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("inbox.css");

  function make(tag, attributes = {}, ...children) {
    const element = ["svg", "path"].includes(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) {
      if (typeof value === "function") element.addEventListener(name, value);
      else if (value !== false) element.setAttribute(name, value === true ? "" : value);
    }
    element.append(...children.filter((child) => child));
    return element;
  }

  const icon = (name) => make("svg", { viewBox: "0 0 20 20", "aria-hidden": "true" }, make("path", { d: ICONS[name] }));

  function safeLink(url) {
    const parsed = url && URL.canParse(url, location.href) && new URL(url, location.href);
    return parsed && SAFE_SCHEMES.includes(parsed.protocol) ? parsed.href : null;
  }

  function ago(time) {
    const minutes = Math.max(0, (Date.now() - Date.parse(time)) / 60_000);
    const [size, unit] = minutes >= 1440 ? [1440, "day"] : minutes >= 60 ? [60, "hour"] : minutes >= 1 ? [1, "minute"] : [1, "second"];
    return new Intl.RelativeTimeFormat(document.documentElement.lang || undefined, { numeric: "auto" }).format(-Math.floor(minutes / size), unit);
  }

  /** The events of a server-sent stream, as `{ event, id, data }`. */
  async function* events(response) {
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
      const blocks = (rest + chunk.value).split("\n\n");
      rest = blocks.pop();
      yield* blocks.map((block) => Object.fromEntries(block.split("\n").map((line) => line.split(/: ?(.*)/s, 2))));
    }
  }

  class Inbox extends HTMLElement {
    static observedAttributes = ["token"];
    #parts;
    #token;
    #connection;
    #lastEvent;
    #next;
    #readUpTo = 0;
    /** By id: each message, and its row. */
    #rows = new Map();

    connectedCallback() {
      if (!this.#parts) this.#build();
      document.addEventListener("visibilitychange", this.#connect);
      addEventListener("resize", this.#prepare);
      this.#connect();
    }

    disconnectedCallback() {
      document.removeEventListener("visibilitychange", this.#connect);
      removeEventListener("resize", this.#prepare);
      this.#connection?.abort();
    }

    /** Another token may be another person's, so nothing that was shown is kept. */
    attributeChangedCallback(_name, _old, token) {
      [this.#token, this.#lastEvent, this.#next, this.#readUpTo] = [token, undefined, undefined, 0];
      this.#rows.clear();
      if (!this.#parts) return;
      this.#parts.list.replaceChildren();
      this.#parts.choices.replaceChildren();
      this.#showCounts({ unread: 0, read_up_to: 0 });
      this.#switchTo("feed");
      this.#connect();
    }

    #label(name) {
      return this.labels?.[name] ?? LABELS[name];
    }

    #tell(name, detail) {
      return this.dispatchEvent(new CustomEvent(`tidings-${name}`, { detail, bubbles: true, composed: true, cancelable: true }));
    }

    #build() {
      const button = (label, attributes) => make("button", { type: "button", ...attributes }, this.#label(label));
      const isInline = this.hasAttribute("inline");
      const parts = (this.#parts = {
        count: make("span", { class: "count", hidden: true }),
        feedTab: button("inbox", { click: () => this.#switchTo("feed") }),
        choicesTab: button("preferences", { click: () => this.#switchTo("choices") }),
        readAll: button("readAll", { class: "all", click: () => this.#readAll() }),
        problem: make("p", { class: "problem", role: "alert" }),
        news: make("p", { class: "unseen", role: "status" }),
        list: make("ul"),
        empty: make("p", { class: "note" }, this.#label("empty")),
        more: button("more", { class: "more", hidden: true, click: () => this.#try(() => this.#load(this.#next)) }),
        choices: make("div", { class: "choices" }),
      });
      parts.feed = make("div", {}, parts.list, parts.empty, parts.more);
      parts.bell = make("button", { type: "button", class: "bell", part: "bell", popovertarget: "panel", hidden: isInline }, icon("bell"), parts.count);
      const panel = make(
        "div",
        { id: "panel", class: "panel", part: "panel", role: isInline ? "region" : "dialog", "aria-label": this.#label("notifications"), popover: !isInline && "auto", beforetoggle: this.#prepare },
        make("div", { class: "top" }, parts.feedTab, parts.choicesTab, parts.readAll),
        parts.problem,
        parts.feed,
        parts.choices,
      );
      this.attachShadow({ mode: "open" }).append(parts.bell, panel, parts.news);
      this.shadowRoot.adoptedStyleSheets = [sheet];
      this.#switchTo("feed");
      this.#showCounts({ unread: 0, read_up_to: 0 });
    }

    /** Puts the panel by the bell, within the window, and brings its times up to date. */
    #prepare = () => {
      const panel = this.shadowRoot.querySelector("[popover]");
      if (!panel) return;
      const bell = this.#parts.bell.getBoundingClientRect();
      const width = Math.min(400, innerWidth - 16);
      const isLow = bell.top > innerHeight / 2;
      Object.assign(panel.style, {
        left: `${Math.max(8, Math.min(bell.right - width, innerWidth - width - 8))}px`,
        top: isLow ? "" : `${bell.bottom + 8}px`,
        bottom: isLow ? `${innerHeight - bell.top + 8}px` : "",
        maxHeight: `${Math.min(560, (isLow ? bell.top : innerHeight - bell.bottom) - 16)}px`,
      });
      for (const time of panel.querySelectorAll("time")) time.textContent = ago(time.dateTime);
    };

    #switchTo(view) {
      const { feed, choices, feedTab, choicesTab, readAll } = this.#parts;
      const isFeed = view === "feed";
      [feed.hidden, readAll.hidden, choices.hidden] = [!isFeed, !isFeed, isFeed];
      [feedTab.ariaPressed, choicesTab.ariaPressed] = [isFeed, !isFeed];
      if (!isFeed) this.#try(async () => this.#showChoices(await this.#json("/inbox/preferences")));
    }

    async #fetch(path, options = {}, mayRenew = true) {
      this.#token ||= await this.getToken?.();
      const headers = { authorization: `Bearer ${this.#token}`, ...options.headers };
      const response = await fetch(`${this.getAttribute("server") ?? HOME}/v1${path}`, { ...options, headers });
      if (response.status === 401 && mayRenew && this.getToken) {
        this.#token = undefined;
        return this.#fetch(path, options, false);
      }
      if (response.status === 401) this.#tell("expired");
      if (!response.ok) throw new Error(`Tidings answered ${response.status}`);
      return response;
    }

    async #json(path, method = "GET", body = undefined) {
      return (await this.#fetch(path, { method, body: JSON.stringify(body), keepalive: method !== "GET" })).json();
    }

    async #try(work) {
      this.#parts.problem.textContent = await work().then(() => "", () => this.#label("failed"));
    }

    /** A hidden page has no stream, so that it does not count as online. It catches up when it is shown. */
    #connect = async () => {
      this.#connection?.abort();
      const { signal } = (this.#connection = new AbortController());
      for (let failures = 0; !signal.aborted && !document.hidden && this.isConnected; failures++) {
        try {
          if (this.#token || this.getToken) await this.#follow(signal, () => (failures = 0));
        } catch {
          if (failures > 1 && !signal.aborted) this.#parts.problem.textContent = this.#label("offline");
        }
        await new Promise((resume) => setTimeout(resume, Math.min(30_000, 300 * 2 ** failures) * (0.5 + Math.random())));
      }
    };

    async #follow(signal, onConnected) {
      const headers = this.#lastEvent ? { "last-event-id": this.#lastEvent } : {};
      for await (const { event, id, data } of events(await this.#fetch("/inbox/stream", { signal, headers }))) {
        if (!event) continue;
        // Listed only once the stream has begun, so that nothing falls between the two.
        if (!this.#lastEvent) await this.#load(undefined, signal);
        if (signal.aborted) return;
        this.#lastEvent = id;
        this.#parts.problem.textContent = "";
        onConnected();
        if (event === "counts") this.#showCounts(JSON.parse(data));
        else this.#arrive(JSON.parse(data));
      }
    }

    async #load(after = "", signal = this.#connection.signal) {
      const page = await (await this.#fetch(`/inbox?limit=20&after=${after}`, { signal })).json();
      this.#next = page.next;
      page.data.forEach((message) => this.#put(message));
      if (after) this.#rows.get(page.data[0]?.id)?.row.focus();
      this.#parts.more.hidden = !page.next;
    }

    #arrive(message) {
      const isNew = !this.#rows.has(message.id);
      // One from a page that is not loaded yet comes with that page.
      if (isNew && message.number < this.#next) return;
      this.#put(message);
      if (isNew && !message.read_at && !message.archived_at) {
        this.#parts.news.textContent = `${this.#label("arrived")}: ${message.title ?? message.body}`;
        this.#tell("message", message);
      }
    }

    #put(message) {
      const { list, empty, feedTab } = this.#parts;
      const row = this.#rows.get(message.id)?.row ?? this.#makeRow(message);
      if (message.archived_at) {
        if (row.contains(this.shadowRoot.activeElement)) (row.nextElementSibling ?? row.previousElementSibling ?? feedTab).focus();
        row.remove();
        this.#rows.delete(message.id);
      } else {
        if (!row.parentNode) list.insertBefore(row, [...list.children].find((other) => other.value < message.number) ?? null);
        this.#rows.set(message.id, { message, row });
        if (message.read_at || message.number <= this.#readUpTo) this.#showRead(row);
      }
      empty.hidden = this.#rows.size > 0;
    }

    #showRead(row) {
      const button = row.querySelector(".read");
      if (button && button === this.shadowRoot.activeElement) row.focus();
      row.classList.remove("unread");
      row.querySelectorAll(".read, .unseen").forEach((part) => part.remove());
    }

    #makeRow(message) {
      const [heading, body] = message.title ? [message.title, message.body] : [message.body];
      const mark = (verb, change) => () =>
        this.#try(async () => {
          this.#showCounts(await this.#json(`/inbox/${message.id}/${verb}`, "POST"));
          if (this.#rows.has(message.id)) this.#put({ ...message, [change]: true });
        });
      const action = (verb, change) => make("button", { type: "button", class: verb, title: this.#label(verb), "aria-label": `${this.#label(verb)}: ${heading}`, click: mark(verb, change) }, icon(verb));
      const click = (event) => {
        this.#try(() => this.#json(`/deliveries/${message.id}/events`, "POST", { type: "clicked" }));
        if (!this.#tell("click", message)) event.preventDefault();
      };
      const href = safeLink(message.url);
      const title = href ? make("a", { href, rel: "noreferrer", click }, heading) : heading;
      const time = make("time", { datetime: message.created_at, title: new Date(message.created_at).toLocaleString() }, ago(message.created_at));
      const words = make("div", { dir: "auto" }, make("p", { class: "title" }, make("span", { class: "unseen" }, `${this.#label("unread")}: `), title), body && make("p", { class: "body" }, body), time);
      return make("li", { class: "unread", part: "message", value: message.number, tabindex: "-1" }, words, make("div", { class: "actions" }, action("read", "read_at"), action("archive", "archived_at")));
    }

    #readAll() {
      const up_to = this.#parts.list.firstElementChild?.value ?? 0;
      this.#try(async () => this.#showCounts(await this.#json("/inbox/read-all", "POST", { up_to })));
    }

    #showCounts({ unread, read_up_to }) {
      const { count, bell, empty } = this.#parts;
      [count.hidden, count.textContent, empty.hidden] = [unread === 0, unread > 99 ? "99+" : unread, this.#rows.size > 0];
      bell.ariaLabel = this.#label("notifications") + (unread ? `, ${unread} ${this.#label("unread")}` : "");
      this.#readUpTo = read_up_to;
      for (const { message, row } of this.#rows.values()) if (message.number <= read_up_to) this.#showRead(row);
      this.#tell("unread", unread);
    }

    #showChoices({ channels, categories, topics }) {
      const box = (label, isOn, change) => {
        const save = ({ target }) =>
          this.#try(async () => {
            const wording = `${target.checked ? "☑" : "☐"} ${label}`;
            await this.#json("/inbox/preferences", "PATCH", { ...change(target.checked), wording }).catch((error) => {
              target.checked = !target.checked;
              throw error;
            });
          });
        return make("input", { type: "checkbox", checked: isOn, "aria-label": label, change: save });
      };
      const row = (name, cell, attributes = {}) => make("tr", attributes, make("th", { scope: "row" }, name), ...channels.map((channel) => make("td", {}, cell(channel, `${name}: ${channel.name}`))));
      const master = row(this.#label("useChannel"), ({ key, on }, label) => box(label, on, (is) => ({ channels: { [key]: is } })), { class: "master" });
      const rows = categories.map((category) =>
        row(category.name, ({ key }, label) => (category.required ? this.#label("always") : box(label, category.channels[key], (is) => ({ categories: { [category.key]: { [key]: is } } })))),
      );
      const head = make("thead", {}, make("tr", {}, make("td"), ...channels.map(({ name }) => make("th", { scope: "col" }, name))));
      const ticks = topics.map(({ key, name, on }) => make("label", {}, box(name, on, (is) => ({ topics: { [key]: is } })), name));
      this.#parts.choices.replaceChildren(make("table", {}, head, make("tbody", {}, master, ...rows)), ticks.length ? make("fieldset", {}, make("legend", {}, this.#label("topics")), ...ticks) : "");
    }
  }

  customElements.define("tidings-inbox", Inbox);
})();
