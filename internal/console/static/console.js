// Two comforts that no page needs: times in the reader's zone, and live pages.
const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

function localize(root) {
  for (const time of root.querySelectorAll("time")) {
    time.title = time.textContent;
    time.textContent = format.format(new Date(time.dateTime));
  }
}

// Hidden fields differ on every answer, and a change in them alone is no news.
const content = (main) => main.innerHTML.replace(/name="once" value="\w+"/g, "");
const identity = (element) => element.getAttribute("href") ?? element.formAction + element.textContent;

const main = document.querySelector("main");
main.querySelector("noscript")?.remove();
let shown = content(main);

function show(fresh) {
  const focused = main.contains(document.activeElement) && identity(document.activeElement);
  const open = [...main.querySelectorAll("details:not(.confirm)")].map((details) => details.open);
  shown = content(fresh);
  localize(fresh);
  main.replaceChildren(...fresh.childNodes);
  main.querySelectorAll("details:not(.confirm)").forEach((details, i) => (details.open = open[i]));
  [...main.querySelectorAll("a, button, summary")].find((element) => identity(element) === focused)?.focus({ preventScroll: true });
}

// The page stands still while someone writes a comment or confirms something.
const busy = () =>
  main.querySelector(".confirm[open], input:focus") || [...main.querySelectorAll("input:not([type=hidden])")].some((input) => input.value);

async function follow() {
  while (main.hasAttribute("data-live")) {
    await new Promise((resolve) => setTimeout(resolve, 1500));
    if (document.hidden || busy()) continue;
    const answer = await fetch(location.href, { headers: { "Tenantry-Live": "1" } }).catch(() => null);
    if (answer?.status === 401) return location.reload();
    const text = answer?.ok && (await answer.text().catch(() => null));
    if (!text || busy()) continue;
    const fresh = new DOMParser().parseFromString(text, "text/html").querySelector("main");
    fresh.querySelector("noscript")?.remove();
    main.toggleAttribute("data-live", fresh.hasAttribute("data-live"));
    if (content(fresh) !== shown) show(fresh);
  }
}

localize(main);
follow();
