"""The whole job: every step in turn, giving two layers and the models."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..api.crowding import CrowdingModel
from ..api.estimator import Model
from ..api.forest_types import ForestTypeModel
from ..api.mortality import MortalityModel
from ..api.site_form import SiteFormModel
from ..api.site_quality import SiteQualityModel
from ..arrays import as_integers
from ..card import SHARED_FIELDS
from ..errors import InputError, TooLittleDataError
from ..feedback import note, stage, warn
from ..inventory.environment.join import join_stands, join_trees
from ..inventory.environment.terrain_scale import sources_for
from ..inventory.outdated import CROWDING, FORM, GRADES, RISK, TYPES
from ..inventory.stands.reading import Stands
from ..io.staging import Outputs
from ..io.writing import drop_own_layer
from ..legends import CardFacts, Legend
from ..methods.site_form.site_curves import ALL_STANDS
from ..options.environment import EnvironmentSources
from ..parallel import release_memory
from ..reports.assessment import assessment_report, byline
from ..reports.audit import audit_report
from ..reports.blocks import Report
from ..reports.crowding import crowding_legend
from ..reports.environment import join_report
from ..reports.maps.facts import gather_facts, store_facts
from ..reports.maps.report_sections import planning_sections
from ..reports.mortality.loss_sums import LossTally, unit_field
from ..reports.mortality.losses import loss_report
from ..reports.mortality.stand_risk import risk_legends, risk_report
from ..reports.site_legends import grade_legend, type_legend
from ..reports.site_quality.prediction import predicted_legends
from ..reports.totals import ResultLayer
from ..results import Result
from ..tools.assess import RISK_LAYER, SITE_LAYER, Assess
from ..tools.maps import PDF
from ..tools.modelling import future_sources
from .opening import open_stands
from .saved_models import CURVES, MODEL_FILES, SITE, TYPING, refuse_mixed_runs, run_of, save_models
from .stand_layer import Output, without_outdated
from .tree_tables import open_remeasured
from .web_map import map_assessment


class Models(NamedTuple):
    types: ForestTypeModel
    form: SiteFormModel
    site: SiteQualityModel
    crowding: CrowdingModel
    mortality: MortalityModel


def run(tool: Assess, outputs: Outputs) -> Report:
    if tool.mortality_predictors and not tool.trees:
        raise InputError("--mortality-predictors needs --trees to fit a model to.")
    if tool.second and not tool.trees:
        raise InputError("--second needs --trees, the first survey.")
    if tool.saved_mortality and tool.trees:
        raise InputError("Give --trees to fit a mortality model, or --saved-mortality, not both.")
    models, source = _open_models(tool), open_stands(tool, tool.output, outputs)
    source.sample.require_dbh_and_height()  # a missing field should stop the run before long work
    typed = _is_typed(source.sample, tool)
    _refuse_part_of_run(tool, models, typed=typed)
    sources = sources_for(tool, *(m.model_ for m in (models.site, models.mortality) if m.is_saved))
    tally = None
    if tool.trees or models.mortality.is_saved:
        own_types = tool.forest_type and source.sample.table.find([tool.forest_type])
        tally = LossTally.of(source.sample.table, tool, own_types or "forest_type")
    elif tool.thin:
        raise InputError(
            "--thin needs a mortality model: give --trees or --saved-mortality. Without them, "
            "leave it out, and the field ba_to_remove_m2ha says where to thin."
        )
    elif tool.unit:  # only the report needs it, but a wrong name should stop the run now
        unit_field(source.sample.table, tool)
    with source.fitting():
        with stage(0.0, 0.1):
            stands = join_stands(source.sample, sources, _predictors(tool, models))
            stands = without_outdated(stands, GRADES, RISK, CROWDING)
        # Mortality goes first, so that a fault in the trees shows before any long work.
        at_risk, prepared = [], None
        if tally:
            with stage(0.1, 0.7):
                mapped, prepared = _map_risk(stands, tool, sources, models.mortality)
                at_risk.append(without_outdated(mapped, FORM, *[TYPES] * typed))
            release_memory()
        with stage(0.7 if at_risk else 0.1, 1.0):
            stands = _judge_crowding(_grade(stands, tool, models), models.crowding)
    layer, *risk = source.apply(stands, *at_risk, tally=tally)
    layer = models.site.judge(layer) if models.site.is_fitted else layer
    risk = list(map(models.mortality.judge, risk))
    legends = [grade_legend(), *predicted_legends(layer)]
    legends += [type_legend(layer.totals)] if "forest_type" in layer.table else []
    legends += [crowding_legend()] if "crowding_class" in layer.table.output_fields else []
    card = CardFacts(
        tuple(stands.schema.audit.key) if stands.schema.audit else (),
        tool.forest_type and layer.table.find([tool.forest_type]),
        tool.horizon,
        tool.thin,
    )
    source.write(
        Output(layer, tool.output / SITE_LAYER, _with_card(legends, card)),
        *(_risk_output(one, layer, legends, card, tool) for one in risk),
    )
    if not risk:  # an earlier run's layer would be taken for this one's
        drop_own_layer(tool.output / RISK_LAYER, outputs)
    found = _report(stands, layer, tool, models)
    if prepared:
        found["prepared_trees"] = prepared
    if risk:
        found["stand_risk"] = risk_report(risk[0], models.mortality.model_, tool)
        score = models.mortality.model_.stand_score
        ranks = found["stand_risk"].summary["advises_visits"]
        found["losses"] = loss_report(layer.tallied, score, tool.horizon, tool.thin, ranks=ranks)
    steps = {name: report.summary for name, report in found.items()}
    facts = gather_facts(tool, layer.table, steps, models.mortality.model_ if risk else None)
    planning = partial(
        planning_sections, layer, risk[0] if risk else None, facts, tool, steps.get("losses")
    )
    report = assessment_report(layer, found, planning)
    outputs.change(tool.output / SITE_LAYER, lambda draft: store_facts(facts, draft))
    with stage(1.0, 1.0, "Drawing the web map"):
        map_assessment(tool, [layer, *risk], facts, report, outputs)
    each: list[Model] = [*models]
    used = {
        file: model.model_
        for file, model in zip(MODEL_FILES, each, strict=True)
        if model.is_fitted and (typed or file != TYPING)
    }
    save_models(used, tool.output, outputs)
    if (tool.output / PDF).exists():
        warn("{file} shows an earlier run. Run make-maps again.", file=tool.output / PDF)
    sampled = any(model.is_fitted and not model.is_saved for model in models[:4])
    report = source.explained(report, fitted=sampled)
    return replace(report, folder=tool.output, heading=tool.area_name or "", byline=byline(facts))


def _with_card(legends: list[Legend], card: CardFacts) -> list[Legend]:
    return [replace(legends[0], card=card), *legends[1:]]


def _risk_output(
    risk: ResultLayer, site: ResultLayer, legends: list[Legend], card: CardFacts, tool: Assess
) -> Output:
    """Repeat the grade and the thinning advice, so that the layer's card needs no other layer."""
    shared = {f: site.table.columns[f] for f in SHARED_FIELDS if f in site.table.output_fields}
    risk = replace(risk, table=risk.table.with_result(Result(shared)))
    legends = [*risk_legends(tool), *(legend for legend in legends if legend.field in shared)]
    return Output(risk, tool.output / RISK_LAYER, _with_card(legends, card))


def _open_models(tool: Assess) -> Models:
    """Return the estimators, each with its fit if the folder of saved models holds one."""
    paths: list[Path | None] = [None] * len(MODEL_FILES)
    if folder := tool.saved_models:
        paths = [path if (path := folder / file).exists() else None for file in MODEL_FILES]
        paths[-1] = None if tool.trees else paths[-1]  # new trees are there to be fitted to
        paths[3] = paths[1] and paths[3]  # like the curves, these lines go by the forest types
        if not any(paths):
            raise InputError(
                "{folder} holds no saved model. Give the output folder of an earlier run.",
                folder=folder,
            )
        note("Applying the saved models: {files}.", files=", ".join(p.name for p in paths if p))
    typing, curves, site, lines, mortality = paths
    mortality = tool.saved_mortality or mortality
    models = Models(
        ForestTypeModel.of(tool, typing),
        SiteFormModel.of(tool, curves),
        SiteQualityModel.of(
            tool, site, model=tool.site_model, predictors=tool.site_predictors, grade="site_grade"
        ),
        CrowdingModel.of(tool, lines),
        MortalityModel.of(
            tool, mortality, model=tool.mortality_model, predictors=tool.mortality_predictors
        ),
    )
    refuse_mixed_runs(list(filter(None, paths)))
    return models


def _refuse_part_of_run(tool: Assess, models: Models, *, typed: bool) -> None:
    """An assessment's curves hold for its types only, and its site model for its grades."""
    needs = []
    if models.site.is_saved and not models.form.is_saved:
        needs.append((SITE, CURVES))
    if typed and not models.types.is_saved:
        if models.form.is_saved and models.form.model_.is_typed:
            needs.append((CURVES, TYPING))
        if models.site.is_saved and ALL_STANDS not in models.site.model_.types:
            needs.append((SITE, TYPING))
    for file, lacking in needs:
        if tool.saved_models and run_of(tool.saved_models / file):
            raise InputError(
                "{folder} has {file} without the {lacking} that it was fitted with. Add that, or "
                "take {file} out to fit it anew. If the types were your own, give --forest-type.",
                folder=tool.saved_models,
                file=file,
                lacking=lacking,
            )


def _predictors(tool: Assess, models: Models) -> list[str]:
    """Return the predictors that are named or saved, which the join must give."""
    site = models.site.model_.rules.predictors if models.site.is_saved else []
    mortality = models.mortality.model_.hazard.needed if models.mortality.is_saved else []
    named = [*tool.site_predictors, *tool.extra_predictors, *tool.mortality_predictors]
    return [*named, *(predictor.name for predictor in site + mortality)]


def _map_risk(
    stands: Stands, tool: Assess, sources: EnvironmentSources, model: MortalityModel
) -> tuple[Stands, Report | None]:
    """Return the stands with their risk, and the report on any surveys that were prepared."""
    prepared = None
    if tool.trees:
        with stage(0.0, 0.02):
            trees, prepared = open_remeasured(tool.trees, tool, stands.schema.own_species)
            trees.require_interval()
            joined = [join_trees(trees, sources, tool.mortality_predictors)]
        del trees
        with stage(0.02, 0.8):
            model.learn(joined.pop(), stands)  # with no name left here, it can free the table
    with stage(0.8, 1.0):
        return model.apply(stands, tool, future_sources(tool, tool)), prepared


def _grade(stands: Stands, tool: Assess, models: Models) -> Stands:
    # Types that the user names are kept; without a composition, all stands are one type.
    if _is_typed(stands, tool):
        with stage(0.0, 0.05):
            stands = models.types.run(stands)
    with stage(0.05, 0.15):
        stands = models.form.run(stands)
    if not models.site.is_saved:
        try:
            with stage(0.15, 0.9):
                models.site.learn(stands)
        except TooLittleDataError as cause:  # measured grades and risk stand without it
            warn("No site model is fitted, so no grades are predicted. {cause}", cause=str(cause))
    stands = stands.then(partial(_site_model_status, has_model=models.site.is_fitted))
    if not models.site.is_fitted:
        return stands
    with stage(0.9, 1.0, "Predicting site grades"):
        return models.site.apply(stands, future_sources(tool, tool), each_type=False)


def _judge_crowding(stands: Stands, model: CrowdingModel) -> Stands:
    try:
        return model.run(stands)
    except TooLittleDataError as cause:  # grades and risk stand without it
        note("Crowding is not judged. {cause}", cause=str(cause))
        return stands


def _is_typed(stands: Stands, tool: Assess) -> bool:
    return not tool.forest_type and stands.composition is not None


def _site_model_status(stands: Stands, *, has_model: bool) -> Result:
    columns = {} if has_model else {"pred_grade": as_integers(np.full(len(stands), np.nan))}
    return Result(columns, {"no_site_model": np.full(len(stands), not has_model)})


def _report(stands: Stands, layer: ResultLayer, tool: Assess, models: Models) -> dict[str, Report]:
    found = {
        "checks": audit_report(stands.schema, layer),
        "site_form": models.form.report(stands, layer, tool),
    }
    if stands.joined:
        found["environment"] = join_report(layer, stands.joined)
    if _is_typed(stands, tool):
        found["forest_types"] = models.types.report(stands, layer)
    if "crowding_class" in layer.table.output_fields:
        found["crowding"] = models.crowding.report(stands, layer)
    if models.site.is_fitted:
        found["predicted_grades"] = models.site.report(layer)
    if models.site.is_fitted and not models.site.is_saved:
        found["site_quality"] = models.site.fit_report()
    if tool.trees:
        found["mortality"] = models.mortality.fit_report()
    return found
