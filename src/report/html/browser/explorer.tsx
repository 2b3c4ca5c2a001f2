import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { formatMs } from "../../../base/format.js";
import { present } from "../../../base/lists.js";
import type { Bar } from "../../bars.js";
import { Caption } from "../caption.js";
import { type Choice, type Gallery, type GalleryPanel, stripsOf, trialsOf } from "../gallery.js";
import { failedCallsMark, Waterfall } from "../waterfall.js";
import { Details } from "./details.js";
import { useView } from "./use-view.js";

const MAX_ZOOM = 256;

interface PickerProps {
  panel: GalleryPanel;
  noun: string;
  choice: Choice;
  choose(choice: Choice): void;
}

function TrialMenu({ panel, noun, choice, choose }: PickerProps): VNode {
  const isEmbedded = (trial: number | null): trial is number => trial !== null && trial in panel.trials;
  const shortcuts = present<[name: string, choice: Choice]>([
    isEmbedded(panel.bad) && ["First bad", panel.bad],
    isEmbedded(panel.median) && ["Median", panel.median],
    panel.arms.some(({ slowest }) => isEmbedded(slowest)) && ["Slowest", "slowest"],
  ]);
  const describe = (trial: number): string => {
    const trace = panel.trials[trial]?.[panel.main];
    const about = trace?.failure ? "failed" : typeof trace?.wallMs === "number" && formatMs(trace.wallMs);
    const failing = [panel.main, ...panel.arms.keys()].find((arm) => panel.trials[trial]?.[arm]?.failedCalls) ?? -1;
    const count = panel.trials[trial]?.[failing]?.failedCalls;
    const where = failing === panel.main ? "" : ` in ${panel.arms[failing]?.label}`;
    return present([`${trial}`, about, count && failedCallsMark(count) + where]).join(" · ");
  };
  return (
    <>
      <span class="buttons">
        {shortcuts.map(([name, target]) => (
          <button type="button" aria-pressed={choice === target} onClick={() => choose(target)}>
            {name}
          </button>
        ))}
      </span>
      <label>
        {noun}
        <select name="trial" value={choice} onChange={({ currentTarget }) => choose(Number(currentTarget.value))}>
          <option value="slowest" disabled hidden>
            slowest
          </option>
          {trialsOf(panel).map((trial) => (
            <option value={trial}>{describe(trial)}</option>
          ))}
        </select>
      </label>
    </>
  );
}

/** Left and right move to the previous or next bar. Up and down move to the first bar of the arm above or below. */
function barAfterKey(key: string, bar: HTMLElement): HTMLElement | null | undefined {
  const sheet = bar.closest(".sheet");
  const step = key === "ArrowRight" || key === "ArrowDown" ? 1 : -1;
  if (key === "ArrowRight" || key === "ArrowLeft") {
    const bars = [...(sheet?.querySelectorAll<HTMLElement>("button.bar") ?? [])];
    return bars[bars.indexOf(bar) + step];
  }
  const strips = [...(sheet?.querySelectorAll(".strip") ?? [])].filter((strip) => strip.querySelector("button.bar"));
  return strips[strips.findIndex((strip) => strip.contains(bar)) + step]?.querySelector<HTMLElement>("button.bar");
}

export function Explorer({ gallery }: { gallery: Gallery }): VNode {
  const [{ panel: place, trial: choice }, show] = useView(gallery);
  const [zoom, setZoom] = useState(1);
  const [lastPicked, pick] = useState<Bar | undefined>(undefined);
  const frame = useRef<HTMLDivElement>(null);
  const panel = gallery.panels[place] as GalleryPanel;
  const strips = useMemo(() => stripsOf(gallery, panel, choice), [gallery, panel, choice]);
  const pickedStrip = strips.find(({ bars }) => lastPicked && bars.includes(lastPicked));
  const picked = pickedStrip && lastPicked;
  const pickedElement = (): HTMLElement | null | undefined => frame.current?.querySelector('.bar[aria-pressed="true"]');
  const close = (): void => {
    pickedElement()?.focus();
    pick(undefined);
  };

  // The details stick to the bottom of the window, so the chosen bar must be scrolled clear of them.
  useLayoutEffect(() => {
    const height = frame.current?.querySelector(".details.is-open")?.clientHeight ?? 0;
    document.documentElement.style.setProperty("--details-height", `${height}px`);
    pickedElement()?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [picked]);
  // Zooming keeps the chosen bar in view.
  useLayoutEffect(() => void pickedElement()?.scrollIntoView({ block: "nearest", inline: "center" }), [zoom]);

  const onKeyDown = (event: KeyboardEvent): void => {
    const bar = (event.target as Element).closest<HTMLElement>(".bar");
    if (event.key === "Escape") close();
    if (!bar || !event.key.startsWith("Arrow") || event.altKey || event.metaKey) return;
    event.preventDefault();
    const next = barAfterKey(event.key, bar);
    next?.focus();
    next?.click();
  };

  const zoomButton = (sign: string, label: string, target: number): VNode => (
    <button type="button" aria-label={label} aria-disabled={target === zoom} onClick={() => setZoom(target)}>
      {sign}
    </button>
  );

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only handles key events from the buttons inside it
    <div ref={frame} onKeyDown={onKeyDown}>
      <div class="controls">
        {gallery.panels.length > 1 && (
          <label>
            {gallery.panels.at(-1)?.place ? "show" : gallery.panelNoun}
            <select name="panel" value={place} onChange={(event) => show({ panel: Number(event.currentTarget.value) })}>
              {gallery.panels.map(({ title }, index) => (
                <option value={index}>{title}</option>
              ))}
            </select>
          </label>
        )}
        {panel.total > 1 && (
          <TrialMenu
            panel={panel}
            noun={gallery.noun}
            choice={choice}
            choose={(trial) => show({ panel: place, trial })}
          />
        )}
        <span class="buttons zoom">
          {zoomButton("−", "Zoom out", Math.max(1, zoom / 2))}
          <output>{zoom}×</output>
          {zoomButton("+", "Zoom in", Math.min(MAX_ZOOM, zoom * 2))}
        </span>
      </div>
      <Waterfall
        strips={strips}
        noun={gallery.noun}
        zoom={zoom}
        picking={{ picked, tabStop: picked ?? strips.find(({ bars }) => bars.length)?.bars[0], pick }}
      />
      <Caption gallery={gallery} panel={panel} choice={choice} />
      <Details bar={picked} arm={pickedStrip?.label} close={close} />
    </div>
  );
}
