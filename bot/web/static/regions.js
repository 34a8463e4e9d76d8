// The parts of a page marked `data-live`. Each is replaced only when the server's copy has changed, so that
// what is being typed in the others stays.

const regions = () => [...document.querySelectorAll("[data-live]")];
// Tokens differ from one copy to the next, and are no change.
const textOf = (region) => region.outerHTML.replace(/name="(csrf|once)" value="\w*"/g, "");
const served = new Map(regions().map((region) => [region.id, textOf(region)]));

export function showRegions(page) {
  for (const region of regions()) {
    const fresh = page.getElementById(region.id);
    if (!fresh || textOf(fresh) === served.get(region.id)) continue;
    served.set(region.id, textOf(fresh));
    const opened = [...region.querySelectorAll("details[open]")];
    region.replaceWith(fresh.cloneNode(true));
    for (const { id } of opened) document.getElementById(id)?.setAttribute("open", "");
  }
}
