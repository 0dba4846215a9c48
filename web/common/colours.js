// The colours of programs and frames, for the theme in use.

/** The programs that used most CPU time get these in turn, and the rest share them. */
const PROGRAM_HUES = [26, 205, 150, 270, 48, 178, 230, 95, 315, 70, 290, 125];

/** @type {Record<string, number[]>} Hue, its spread, saturation, and lightness in each theme. */
const FRAME_COLOURS = {
  all: [40, 1, 10, 86, 62],
  program: [255, 20, 45, 84, 68],
  incomplete: [345, 1, 90, 74, 64],
  mark: [40, 1, 6, 78, 56],
  user: [14, 19, 92, 71, 58],
  inlined: [47, 7, 88, 78, 64],
  kernel: [194, 20, 58, 75, 60],
  jit: [110, 30, 45, 74, 58],
};

/**
 * Follows the system's choice of light or dark, and gives a function that changes to the other.
 * @param {() => void} recolour
 */
export function followTheme(recolour) {
  const { classList } = document.documentElement;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const set = (/** @type {boolean} */ dark) => {
    classList.toggle("dark", dark);
    recolour();
  };
  classList.toggle("dark", prefersDark.matches);
  prefersDark.addEventListener("change", () => set(prefersDark.matches));
  return () => set(!isDark());
}

function isDark() {
  return document.documentElement.classList.contains("dark");
}

/** @param {string} text */
function hash(text) {
  let value = 7;
  for (let i = 0; i < text.length; i++) value = (Math.imul(value, 31) + text.charCodeAt(i)) >>> 0;
  return value;
}

/** @param {number} rank */
export function programColour(rank) {
  const hue = PROGRAM_HUES[rank % PROGRAM_HUES.length];
  const isMinor = rank >= PROGRAM_HUES.length;
  return `hsl(${hue} ${(isMinor ? 26 : 70) * (isDark() ? 0.85 : 1)}% ${isDark() ? 62 : 71}%)`;
}

/**
 * It varies a little by name, to tell neighbours apart.
 * @param {string} kind
 */
export function frameColour(kind, name = "") {
  const [hue, spread, saturation, light, dark] = FRAME_COLOURS[kind];
  const value = hash(name);
  const lightness = (isDark() ? dark : light) + ((value >>> 8) % 6);
  return `hsl(${hue + (value % spread)} ${saturation * (isDark() ? 0.78 : 1)}% ${lightness}%)`;
}
