// The characters that LaTeX's commands stand for. Each table's keys are commands, with their backslash.

/** @type {(text: string) => string[]} */
const words = (text) => text.trim().split(/\s+/);

/**
 * Reads entries of the form "name=value" or "name,synonym=value".
 * @type {(text: string) => Map<string, string>}
 */
function table(text) {
  return new Map(words(text).flatMap((entry) => {
    const [, names, value] = entry.match(/^([^=]+)=(.+)$/);
    return names.split(",").map((name) => [`\\${name}`, value]);
  }));
}

export const LETTERS = table(`
  alpha=α beta=β gamma=γ delta=δ epsilon=ϵ varepsilon=ε zeta=ζ eta=η theta=θ vartheta=ϑ iota=ι kappa=κ
  varkappa=ϰ lambda=λ mu=μ nu=ν xi=ξ omicron=ο pi=π varpi=ϖ rho=ρ varrho=ϱ sigma=σ varsigma=ς tau=τ upsilon=υ
  phi=ϕ varphi=φ chi=χ psi=ψ omega=ω ell=ℓ hbar=ℏ imath=ı jmath=ȷ partial=∂ wp=℘`);

export const UPRIGHT = table(`
  Gamma=Γ Delta=Δ Theta=Θ Lambda=Λ Xi=Ξ Pi=Π Sigma=Σ Upsilon=Υ Phi=Φ Psi=Ψ Omega=Ω infty=∞ nabla=∇ aleph=ℵ
  emptyset,varnothing=∅ Re=ℜ Im=ℑ forall=∀ exists=∃ nexists=∄ neg,lnot=¬ top=⊤ bot=⊥ angle=∠ measuredangle=∡
  triangle=△ square,Box=□ blacksquare=■ checkmark=✓ degree=° prime=′ dagger=† ldots,dots,dotsc=… cdots,dotsb=⋯
  vdots=⋮ ddots=⋱ clubsuit=♣ diamondsuit=♢ heartsuit=♡ spadesuit=♠ pounds=£ %=% $=$ #=# &=& _=_`);

export const OPERATORS = table(`
  pm=± mp=∓ times=× div=÷ cdot,cdotp=⋅ ast=∗ star=⋆ circ=∘ bullet=∙ diamond=⋄ oplus=⊕ ominus=⊖ otimes=⊗ odot=⊙
  cup=∪ cap=∩ sqcup=⊔ uplus=⊎ setminus,smallsetminus=∖ wedge,land=∧ vee,lor=∨ colon=:
  le,leq=≤ ge,geq=≥ leqslant=⩽ geqslant=⩾ lt=< gt=> ne,neq=≠ ll=≪ gg=≫ nleq=≰ ngeq=≱ lesssim=≲ gtrsim=≳
  approx=≈ sim=∼ simeq=≃ cong=≅ ncong=≇ equiv=≡ asymp=≍ propto=∝ doteq=≐ triangleq=≜ coloneqq=≔
  prec=≺ succ=≻ preceq=⪯ succeq=⪰ in=∈ notin=∉ ni=∋ subset=⊂ supset=⊃ subseteq=⊆ supseteq=⊇ subsetneq=⊊
  supsetneq=⊋ nsubseteq=⊈ mid=∣ nmid=∤ parallel=∥ nparallel=∦ perp=⟂ vdash=⊢ dashv=⊣ models,vDash=⊨
  therefore=∴ because=∵ to,rightarrow=→ gets,leftarrow=← leftrightarrow=↔ Rightarrow=⇒ Leftarrow=⇐
  Leftrightarrow=⇔ longrightarrow=⟶ longleftarrow=⟵ longleftrightarrow=⟷ implies,Longrightarrow=⟹
  impliedby,Longleftarrow=⟸ iff,Longleftrightarrow=⟺ mapsto=↦ longmapsto=⟼ hookrightarrow=↪ uparrow=↑
  downarrow=↓ nearrow=↗ searrow=↘ rightleftharpoons=⇌`);

// Their scripts go above and below them in a displayed formula.
export const LARGE_OPERATORS = table(`
  sum=∑ prod=∏ coprod=∐ bigcup=⋃ bigcap=⋂ bigsqcup=⨆ bigvee=⋁ bigwedge=⋀ bigoplus=⨁ bigotimes=⨂`);
export const INTEGRALS = table("int=∫ iint=∬ iiint=∭ oint=∮ oiint=∯");

export const FUNCTIONS = new Set(words(`
  sin cos tan cot sec csc arcsin arccos arctan sinh cosh tanh coth exp log ln lg arg deg dim ker hom`)
  .map((name) => `\\${name}`));
export const FUNCTIONS_WITH_LIMITS = new Set(
  words("lim liminf limsup max min sup inf det gcd Pr argmax argmin").map((name) => `\\${name}`));

export const OPENING = table("{,lbrace={ lbrack=[ langle=⟨ lfloor=⌊ lceil=⌈ lvert=| lVert=‖")
  .set("(", "(").set("[", "[");
export const CLOSING = table("},rbrace=} rbrack=] rangle=⟩ rfloor=⌋ rceil=⌉ rvert=| rVert=‖")
  .set(")", ")").set("]", "]");
export const BARS = table("vert=| |,Vert=‖ backslash=\\").set("|", "|").set("/", "/");

export const ACCENTS = table(`
  hat=ˆ check=ˇ tilde=˜ bar=¯ dot=˙ ddot=¨ acute=´ grave=\` breve=˘ mathring=˚`);
export const WIDE_ACCENTS =
  table("widehat=\u0302 widetilde=\u0303 overrightarrow=\u20d7 overleftarrow=\u20d6");

// Widths and heights in em.
export const SPACES = table(`
  thinspace=0.17 :,>,medspace=0.22 ;,thickspace=0.28 enspace=0.5 quad=1 qquad=2 !=0`)
  .set("\\,", "0.17").set("\\ ", "0.33").set("\\\n", "0.33").set("~", "0.33");
export const DELIMITER_SIZES = table(`
  big,bigl,bigr,bigm=1.2 Big,Bigl,Bigr,Bigm=1.8 bigg,biggl,biggr,biggm=2.4 Bigg,Biggl,Biggr,Biggm=3`);

export const FONTS = table(`
  mathrm=upright mathit,mathnormal=italic mathbf=bold boldsymbol,bm,pmb=boldItalic mathbb,Bbb=doubleStruck
  mathcal,mathscr=script mathfrak=fraktur mathsf=sansSerif mathtt=monospace`);
export const FONT_SWITCHES = table("rm=upright it=italic bf=bold cal=script");

// The values of these two are classes in math.css.
export const TEXT_STYLES = table(`
  text,textrm,textnormal,textsf,mbox=plain textbf=bold textit,emph=italic texttt=monospace`);
export const DECORATIONS = table("boxed=boxed overline=overline underline=underline cancel=cancel");

// Browsers choose a font by the character alone, so a styled letter is one of Unicode's mathematical ones.
// These are the code points of each font's A, 0 and capital alpha.
const ALPHABETS = {
  bold: { latin: 0x1d400, digits: 0x1d7ce, greek: 0x1d6a8 },
  boldItalic: { latin: 0x1d468, digits: 0x1d7ce, greek: 0x1d71c },
  script: { latin: 0x1d49c, exceptions: "Bℬ Eℰ Fℱ Hℋ Iℐ Lℒ Mℳ Rℛ eℯ gℊ oℴ" },
  fraktur: { latin: 0x1d504, exceptions: "Cℭ Hℌ Iℑ Rℜ Zℨ" },
  doubleStruck: { latin: 0x1d538, digits: 0x1d7d8, exceptions: "Cℂ Hℍ Nℕ Pℙ Qℚ Rℝ Zℤ" },
  sansSerif: { latin: 0x1d5a0, digits: 0x1d7e2 },
  monospace: { latin: 0x1d670, digits: 0x1d7f6 },
};
const LATIN = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const GREEK = "ΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡϴΣΤΥΦΧΨΩ∇αβγδεζηθικλμνξοπρςστυφχψω∂ϵϑϰϕϱϖ";

/** @type {(character: string, font: string) => string} */
export function inFont(character, font) {
  const { latin, digits, greek, exceptions = "" } = ALPHABETS[font] ?? {};
  const exception = words(exceptions).find((pair) => pair[0] === character);
  if (exception) return exception[1];
  for (const [first, characters] of [[latin, LATIN], [digits, "0123456789"], [greek, GREEK]]) {
    const place = characters.indexOf(character);
    if (first && place >= 0) return String.fromCodePoint(first + place);
  }
  return character;
}
