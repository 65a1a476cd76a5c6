"""The options that say where a stand table keeps its facts."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .parameters import Encoding, Options, option


def _field(label: str, help: str, known: str = "", parent: str = "stands", **details: Any) -> Any:
    """Declare a field option. Spaces part the ranks of `known`."""
    details = {"advanced": True, **details}
    return option("field", label, help, parent=parent, known=tuple(known.split()), **details)


def _in(names: str, units: str) -> str:
    """Return a rank of names that end in a unit, as in the journals' 林分密度/(株·hm-2)."""
    return " " + "|".join(name + unit for name in names.split() for unit in units.split())


def _area(label: str, help: str) -> Any:
    choices = ("auto", "ha", "mu", "acre", "stand")
    return option("choice", label, help, "auto", choices=choices, parent="stands", advanced=True)


@dataclass(frozen=True)
class StandKey(Encoding):
    key: tuple[str, ...] = option(
        "fields",
        "Key fields",
        "The fields that together identify a stand, in the stands and in any table joined to them. "
        "Left out, well-known identifiers or the place codes from province to sub-compartment.",
        parent="stands",
        advanced=True,
    )
    table_key: tuple[str, ...] = option(
        "texts",
        "Key fields of the joined table",
        "The key fields' names in the attribute or composition table, where they differ.",
        parent="attributes",
        advanced=True,
    )


@dataclass(frozen=True)
class OwnCodes(Options):
    site_codes: Path | None = option(
        "table",
        "Site code table",
        "Your own codes, ahead of the built-in ones: the fields fact (such as aspect_class or "
        "land_class), class and codes (parted by |).",
        advanced=True,
    )


@dataclass(frozen=True)
class LandClass(OwnCodes):
    land_class: str | None = _field(
        "Land class",
        "Tells forest land from water, rock, fields and built land, which get no advice. Left out, "
        "well-known fields such as land_use or 地类. With none, all is forest land.",
    )


@dataclass(frozen=True)
class StandsInput(StandKey, LandClass):
    stands: Path = option(
        "table", "Stands", "A layer or table with one row for each stand.", required=True
    )
    attributes: Path | None = option(
        "table",
        "Attribute table",
        "A separate table with one row for each stand, joined to the stands by their key.",
        advanced=True,
    )


@dataclass(frozen=True)
class SpeciesCodes(Options):
    species_list: str = option(
        "choice",
        "List of species codes",
        "The built-in list that species codes are read by. With auto, the one that fits the table. "
        "Choose none if your codes differ, as those of some Chinese provinces do.",
        "auto",
        choices=("auto", "china", "russia", "poland", "british_columbia", "ontario", "none"),
        advanced=True,
    )


@dataclass(frozen=True)
class SpeciesTable(SpeciesCodes):
    species_table: Path | None = option(
        "table",
        "Species table",
        "Your own species, ahead of the built-in ones: the fields name, group (conifer or "
        "broadleaf) and synonyms (parted by |).",
        advanced=True,
    )


@dataclass(frozen=True)
class CompositionFields(SpeciesTable, StandKey):
    composition: str | None = _field(
        "Composition text",
        "A field with formulas such as 6杉3马1阔, 6С3Б1Ос or SB 60PJ 30BW 10.",
        "composition species_composition 树种组成 szzc shu_zhong_zc shu_zhong_z ospcomp spcomp "
        "eta_ess_pc состав состав_пород sostav composición skład",
        advanced=False,
    )
    species_columns: tuple[str, ...] = option(
        "fields",
        "Species columns",
        "One field for each species, holding its amount.",
        parent="stands",
        numeric=True,
    )
    species_codes: tuple[str, ...] = option(
        "fields",
        "Species code fields",
        "The fields that name a stand's first, second and further species. Left out, numbered "
        "fields such as sp1 or SPECIES_CD_1.",
        parent="stands",
        advanced=True,
    )
    species_shares: tuple[str, ...] = option(
        "fields",
        "Species share fields",
        "The share of each of those species, in the same order.",
        parent="stands",
        numeric=True,
        advanced=True,
    )
    leading_species: str | None = _field(
        "Leading species",
        "Used when the table has no composition: each stand counts as pure.",
        "leading_species dominant_species dominant_tree_species main_species 优势树种 you_shi_sz "
        "yssz преобладающая_порода especie_principal species 树种 порода especie",
    )
    composition_table: Path | None = option(
        "table",
        "Composition table",
        "A child table with one row for each species of each stand, joined by the stands' key.",
        advanced=True,
    )
    row_species: str | None = _field(
        "Species in the composition table",
        "The field that names each row's species.",
        "species species_cd species_code treespecies sp 树种 shu_zhong sz szdm порода especie "
        "essence",
        "composition_table",
    )
    row_share: str | None = _field(
        "Share in the composition table",
        "Each row's tenths or per cent, or an amount such as basal area.",
        "share pct percent species_pct part_cd_act part_cd tenths 组成 组成系数 比例 成数 доля "
        "коэффициент porcentaje basalarea volume",
        "composition_table",
    )
    row_storey: str | None = _field(
        "Storey in the composition table",
        "Only each stand's main storey is read.",
        "storey storey_cd story layer layer_id etage 林层 lin_ceng ярус",
        "composition_table",
    )


@dataclass(frozen=True)
class SizeFields(Options):
    # Their well-known names come in pairs, so they are in field_names.py.
    dbh: str | None = _field(
        "Stand DBH",
        "Diameter at breast height. Left out, the mean DBH that goes with the mean height, else "
        "the dominant pair, else the quadratic mean from basal area and stems.",
        numeric=True,
        advanced=False,
    )
    height: str | None = _field(
        "Stand height", "Mean or dominant height, to match the DBH.", numeric=True, advanced=False
    )
    dbh_kind: str = option(
        "choice",
        "Kind of stand DBH",
        "With auto, the field's name decides; an unknown name is an arithmetic mean.",
        "auto",
        choices=("auto", "arithmetic", "quadratic", "dominant"),
        parent="stands",
        advanced=True,
    )
    dbh_unit: str = option(
        "choice",
        "Unit of stand DBH",
        "With auto, the field's name and values decide. A girth is in centimetres.",
        "auto",
        choices=("auto", "cm", "mm", "in", "girth"),
        parent="stands",
        advanced=True,
    )
    height_unit: str = option(
        "choice",
        "Unit of stand height",
        "With auto, the field's name and values decide.",
        "auto",
        choices=("auto", "m", "dm", "cm", "ft"),
        parent="stands",
        advanced=True,
    )
    stems: str | None = _field(
        "Stems a hectare",
        "Live trees a hectare.",
        "stems_ha|stems_per_ha trees_ha|trees_per_ha n_ha sph tph vri_live_stems_per_ha "
        "vri_live_s live_stems stems_per_ha_75 每公顷株数 公顷株数 "
        "mei_gq_zs gqzs stemcount pies_ha stems "
        "stems_mu|stems_per_mu 每亩株数|亩株数 trees_per_acre|tpa "
        "小班株数 小班总株数 总株数 林分密度|株数密度"
        + _in("林分密度 株数密度 密度 株数", "株hm2 株hm² 株ha 株公顷 株亩")
        + _in("每公顷株数 公顷株数 每亩株数 小班株数", "株"),
        numeric=True,
    )
    basal_area: str | None = _field(
        "Basal area",
        "Basal area of the stand, in m² a hectare.",
        "ba_m2ha|basal_area_m2ha basal_area basal_area_75 ba_ha ba g_ha 每公顷断面积 公顷断面积 "
        "pjdm área_basimétrica сумма_площадей_сечений"
        + _in("断面积 胸高断面积 每公顷断面积", "m2hm2 m²hm² m2ha m²ha")
        + _in("每公顷断面积 公顷断面积", "m2 m² 平方米"),
        numeric=True,
    )
    age: str | None = _field(
        "Stand age",
        "Age in years.",
        "age|stand_age age_years mean_age|average_age proj_age_1 est_age_spp1 平均年龄 年龄 林龄 "
        "pingjun_nl pjnl возраст edad" + _in("平均年龄 年龄 林龄", "年 a"),
        numeric=True,
    )
    volume: str | None = _field(
        "Stand volume",
        "Growing stock in m³ a hectare.",
        "volume_m3ha|vol_m3ha volume_ha|vol_ha v_ha live_stand_volume_125 每公顷蓄积 公顷蓄积 "
        "huo_lmgqxj mei_gq_xj gqxj запас_на_га volume 每亩蓄积|亩蓄积 "
        "小班蓄积 小班蓄积量 小班总蓄积 总蓄积 总蓄积量"
        + _in("蓄积 蓄积量 单位蓄积 每公顷蓄积", "m3hm2 m³hm² m3ha m³ha m3亩 m³亩")
        + _in("每公顷蓄积 每公顷蓄积量 公顷蓄积 每亩蓄积 小班蓄积", "m3 m³ 立方米"),
        numeric=True,
    )
    stems_unit: str = _area(
        "Area that stems refer to", "A mu is a fifteenth of a hectare; stand is a total."
    )
    basal_area_unit: str = _area(
        "Area that basal area refers to", "For an acre it is in ft²; stand is a total in m²."
    )
    volume_unit: str = _area(
        "Area that volume refers to", "For an acre it is in ft³; stand is a total in m³."
    )


@dataclass(frozen=True)
class SiteCodes(OwnCodes):
    slope_unit: str = option(
        "choice",
        "Unit of stand slope",
        "With auto, the field's name and values decide. The classes are the Chinese 1 to 6.",
        "auto",
        choices=("auto", "degrees", "percent", "classes"),
        parent="stands",
        advanced=True,
    )


@dataclass(frozen=True)
class StandChecks(CompositionFields, SizeFields, SiteCodes, LandClass):
    """Everything that the audit reads."""
