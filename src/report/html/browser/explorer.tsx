import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { formatMs } from "../../../base/format.js";
import type { Bar } from "../../bars.js";
import { Caption } from "../caption.js";
import { type Choice, firstChoice, type Gallery, type GalleryPanel, stripsOf, trialsOf } from "../gallery.js";
import { Waterfall } from "../waterfall.js";
import { Details } from "./details.js";

const MAX_ZOOM = 256;

interface PickerProps {
  panel: GalleryPanel;
  noun: string;
  choice: Choice;
  choose(choice: Choice): void;
}

function TrialMenu({ panel, noun, choice, choose }: PickerProps): VNode {
  const isEmbedded = (trial: number | null): trial is number => trial !== null && trial in panel.trials;
  const shortcuts: ([name: string, choice: Choice] | false)[] = [
    isEmbedded(panel.bad) && ["First bad", panel.bad],
    isEmbedded(panel.median) && ["Median", panel.median],
    panel.arms.some(({ slowest }) => isEmbedded(slowest)) && ["Slowest", "slowest"],
  ];
  const describe = (trial: number): string => {
    const trace = panel.trials[trial]?.[panel.main];
    const about = trace?.failure ? "failed" : typeof trace?.wallMs === "number" && formatMs(trace.wallMs);
    return about ? `${trial} · ${about}` : `${trial}`;
  };
  return (
    <>
      <span class="buttons">
        {shortcuts.map(
          (shortcut) =>
            shortcut && (
              <button type="button" aria-pressed={choice === shortcut[1]} onClick={() => choose(shortcut[1])}>
                {shortcut[0]}
              </button>
            ),
        )}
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

/** Left and right go through the bars in turn; up and down, to the first bar of the arm above or below. */
function barAfterKey(key: string, bar: HTMLElement): HTMLElement | null | undefined {
  const sheet = bar.closest(".sheet");
  const step = key === "ArrowRight" || key === "ArrowDown" ? 1 : -1;
  if (key === "ArrowRight" || key === "ArrowLeft") {
    const bars = [...(sheet?.querySelectorAll<HTMLElement>(".bar") ?? [])];
    return bars[bars.indexOf(bar) + step];
  }
  const strips = [...(sheet?.querySelectorAll(".strip") ?? [])].filter((strip) => strip.querySelector(".bar"));
  return strips[strips.findIndex((strip) => strip.contains(bar)) + step]?.querySelector<HTMLElement>(".bar");
}

export function Explorer({ gallery }: { gallery: Gallery }): VNode {
  const panelAt = (place: number): GalleryPanel => gallery.panels[place] as GalleryPanel;
  const viewOf = (place: number): { place: number; choice: Choice } => ({ place, choice: firstChoice(panelAt(place)) });
  const [{ place, choice }, setView] = useState(viewOf(gallery.first));
  const [zoom, setZoom] = useState(1);
  const [lastPicked, pick] = useState<Bar | undefined>(undefined);
  const frame = useRef<HTMLDivElement>(null);
  const panel = panelAt(place);
  const strips = useMemo(() => stripsOf(gallery, panel, choice), [gallery, panel, choice]);
  const pickedStrip = strips.find(({ bars }) => lastPicked && bars.includes(lastPicked));
  const picked = pickedStrip && lastPicked;
  const pickedElement = (): HTMLElement | null | undefined => frame.current?.querySelector('.bar[aria-pressed="true"]');
  const close = (): void => {
    pickedElement()?.focus();
    pick(undefined);
  };

  useLayoutEffect(() => {
    const follow = ({ target }: MouseEvent): void => {
      const link = (target as Element).closest<HTMLElement>("a[data-trial]");
      if (link) setView({ place: Number(link.dataset.panel), choice: Number(link.dataset.trial) });
    };
    document.addEventListener("click", follow);
    return () => document.removeEventListener("click", follow);
  }, []);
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

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only hears the keys pressed on the buttons inside it
    <div ref={frame} onKeyDown={onKeyDown}>
      <div class="controls">
        {gallery.panels.length > 1 && (
          <label>
            {gallery.noun === "trial" ? "set-up" : "model"}
            <select
              name="panel"
              value={place}
              onChange={({ currentTarget }) => setView(viewOf(Number(currentTarget.value)))}
            >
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
            choose={(choice) => setView({ place, choice })}
          />
        )}
        <span class="buttons zoom">
          <button
            type="button"
            aria-label="Zoom out"
            aria-disabled={zoom === 1}
            onClick={() => setZoom(Math.max(1, zoom / 2))}
          >
            −
          </button>
          <output>{zoom}×</output>
          <button
            type="button"
            aria-label="Zoom in"
            aria-disabled={zoom === MAX_ZOOM}
            onClick={() => setZoom(Math.min(MAX_ZOOM, zoom * 2))}
          >
            +
          </button>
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
