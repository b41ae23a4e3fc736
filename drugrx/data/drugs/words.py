"""Words that may stand beside a drug's name. Model-labelled from MIMIC, ChEMBL and DDInter."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


SALTS = _words(
    """acetate acetonide anhydrous axetil benzoate besilate besylate bisulfate bitartrate bromide
    calcium carbonate chloride cilexetil citrate decanoate dihydrate dihydrochloride dipotassium
    dipropionate disodium etexilate fumarate furoate gluconate hyclate hydrobromide hydrochloride
    lactate lactobionate magnesium malate maleate medoxomil mesilate mesylate methylsulfate
    monohydrate nitrate oxalate palmitate pamoate phosphate polacrilex potassium propionate proxetil
    sodium stearate succinate sulfate tartrate tosylate trihydrate tromethamine valerate
    xinafoate"""
)
"""Counter-ions, hydrates and the esters that are prescribed under their parent's name."""

RADICALS = _words(
    """aluminium aluminum ammonium amyl barium benzyl bismuth choline copper cupric dimethyl
    edetate ethyl ferric ferrous gallium hydrogen iron methyl silver strontium zinc"""
)
"""The salt beside one of these decides which drug it is."""

FORMS = _words(
    """bag bolus cap caps capsule capsules chewable concentrate cr delayed disintegrating diskus dr
    drip drops ds ec elixir enema er extended for gel hfa im immediate infusion inhalation inhaled
    inhaler inj injectable injection intravenous ir iv la liquid mdi neb nebulizer odt oral patch
    pca po powder premix rectal release sc sl soln solution spray sr subcutaneous sublingual supp
    suppository supps susp suspension sustained syringe syrup tab tablet tablets tabs transdermal
    vial xl xr"""
)

SPECIAL_USES = {
    word: use
    for use, words in {
        "topical": "topical topiclal cream ointment oint jelly lotion shampoo rinse viscous",
        "eye": "ophthalmic ophth eye",
        "ear": "otic ear",
        "nasal": "nasal",
        "vaginal": "vaginal vag",
        "catheter": "flush lock dwell",
        "liposomal": "liposomal liposome",
    }.items()
    for word in words.split()
}
"""The molecule is the same, but its interactions are not those of the ordinary product."""

SPELLINGS = {
    "hcl": "hydrochloride",
    "hbr": "hydrobromide",
    "na": "sodium",
    "sod": "sodium",
    "succ": "succinate",
    "chl": "chloride",
    "kcl": "potassium chloride",
    "nacl": "sodium chloride",
    "sulphate": "sulfate",
    # International and British names, as the US ones that MIMIC and ChEMBL use.
    "acetylsalicylic acid": "aspirin",
    "aciclovir": "acyclovir",
    "adrenaline": "epinephrine",
    "benzylpenicillin": "penicillin g",
    "cefalexin": "cephalexin",
    "chlortalidone": "chlorthalidone",
    "ciclosporin": "cyclosporine",
    "frusemide": "furosemide",
    "glibenclamide": "glyburide",
    "glyceryl trinitrate": "nitroglycerin",
    "glycopyrronium": "glycopyrrolate",
    "indometacin": "indomethacin",
    "isoprenaline": "isoproterenol",
    "lignocaine": "lidocaine",
    "mesalazine": "mesalamine",
    "noradrenaline": "norepinephrine",
    "paracetamol": "acetaminophen",
    "pethidine": "meperidine",
    "phytomenadione": "phytonadione",
    "rifampicin": "rifampin",
    "salbutamol": "albuterol",
    "suxamethonium": "succinylcholine",
    "torasemide": "torsemide",
    "ursodeoxycholic acid": "ursodiol",
    "valaciclovir": "valacyclovir",
}
