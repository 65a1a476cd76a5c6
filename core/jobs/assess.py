"""The whole job: every step in turn on one table in memory, then two layers and the models."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TypeVar

from ..assessment.overview import overview
from ..environment.join import join_environment
from ..errors import InputError
from ..feedback import note, stage
from ..files.models import Record, load_model, save_model
from ..files.reading import read_table
from ..files.staging import Outputs
from ..files.table import Table
from ..files.writing import drop_own_layer, write_table
from ..maps.facts import gather_facts, store_facts
from ..mortality import fit_report
from ..mortality.model import MortalityModel, choose_predictors, fit_mortality
from ..mortality.risk_report import risk_legends
from ..mortality.sites import join_sites, positions_m
from ..mortality.stand_risk import assess_risk
from ..mortality.stand_trees import StandFacts
from ..mortality.tree_table import TreeTable
from ..report.blocks import Findings
from ..site import model_report
from ..site.forest_types import assign_types
from ..site.legends import grade_legend, type_legend
from ..site.model import SiteModel, fit_site_model
from ..site.model_grades import put_grades
from ..site.model_inputs import model_columns, read_types
from ..site.site_curves import SiteCurves
from ..site.site_form import grade_stands
from ..site.type_key import Typing
from ..stands.audit import check_stands
from ..stands.composition import find_composition
from ..stands.reading import read_stands
from ..stands.size import read_size
from ..tools.assess import RISK_LAYER, SITE_LAYER, Assess

R = TypeVar("R", bound=Record)

MODEL_FILES: dict[type[Record], str] = {
    Typing: "typing.silva",
    SiteCurves: "curves.silva",
    SiteModel: "site_quality.silva",
    MortalityModel: "mortality.silva",
}


@dataclass
class _Run:
    """The models and findings gathered so far."""

    tool: Assess
    models: dict[type[Record], Record] = field(default_factory=dict)
    found: dict[str, Findings] = field(default_factory=dict)

    def model(self, kind: type[R]) -> R | None:
        model = self.models.get(kind)
        return model if isinstance(model, kind) else None

    def keep(self, model: Record) -> None:
        self.models[type(model)] = model


def run(tool: Assess, outputs: Outputs) -> Findings:
    job = _Run(tool, _saved_models(tool))
    stands = read_stands(tool, tool.encoding)
    trees = TreeTable(read_table(tool.trees, tool.encoding), tool) if tool.trees else None
    with stage(0.0, 0.02, "Checking the stands"):
        job.found["checks"] = check_stands(stands, tool)
        read_size(stands, tool)  # a missing field should stop the run before any long work
    with stage(0.02, 0.1):
        joined = _join(job, stands)
    risk = stands.copy() if trees or job.model(MortalityModel) else None
    # Mortality goes first, so that a fault in the trees shows before any long work.
    if risk is not None:
        with stage(0.1, 0.7):
            _mortality(job, risk, trees)
    with stage(0.1 if risk is None else 0.7, 0.95):
        _site_quality(job, stands, joined)

    with stage(0.95, 1.0, "Writing the layers"):
        legends = [grade_legend(), *model_report.predicted_legends(stands)]
        legends += [type_legend(stands)] if "forest_type" in stands else []
        write_table(stands, tool.output / SITE_LAYER, outputs, legends)
        if risk is None:  # an earlier run's layer would be taken for this one's
            drop_own_layer(tool.output / RISK_LAYER, outputs)
        else:
            write_table(risk, tool.output / RISK_LAYER, outputs, risk_legends(tool))
        site, mortality = job.model(SiteModel), job.model(MortalityModel)
        facts = gather_facts(
            tool,
            stands,
            site.balanced_accuracy if site else None,
            mortality.auc if mortality else None,
        )
        store_facts(facts, outputs.draft(tool.output / SITE_LAYER))
        for kind, file in MODEL_FILES.items():
            if kind in job.models:
                save_model(job.models[kind], outputs.draft(tool.output / file))
    return replace(overview(stands, risk, job.found), folder=tool.output)


def _saved_models(tool: Assess) -> dict[type[Record], Record]:
    if tool.saved_models is None:
        return {}
    paths = {kind: tool.saved_models / file for kind, file in MODEL_FILES.items()}
    if tool.trees:  # new trees are there to be fitted to
        del paths[MortalityModel]
    models = {kind: load_model(path, kind) for kind, path in paths.items() if path.exists()}
    if not models:
        raise InputError(
            "{folder} holds no saved model. Give the output folder of an earlier run.",
            folder=tool.saved_models,
        )
    note("Applying the saved models: {files}.", files=", ".join(paths[k].name for k in models))
    return models


def _join(job: _Run, stands: Table) -> list[str]:
    if not job.tool.has_sources:
        return []
    site, mortality = job.model(SiteModel), job.model(MortalityModel)
    predictors = (site.rules.predictors if site else []) + (
        mortality.hazard.needed if mortality else []
    )
    named = [*job.tool.site_predictors, *job.tool.mortality_predictors]
    joined = join_environment(stands, job.tool, [*named, *(p.name for p in predictors)])
    job.found["environment"] = joined.findings
    return [variable.name for variable in joined.predictors]


def _mortality(job: _Run, stands: Table, trees: TreeTable | None) -> None:
    tool, facts = job.tool, StandFacts(stands, job.tool)
    if trees:
        if trees.interval is None:
            trees.required("interval")
        with stage(0.0, 0.02):
            joined = join_sites(trees, tool, tool, tool.mortality_predictors)
        choice = choose_predictors(trees, tool, tool.mortality_predictors, joined, facts.supplies)
        with stage(0.02, 0.8):
            fit = fit_mortality(trees, choice, tool.mortality_model, tool, positions_m(trees, tool))
        job.keep(fit.model)
        job.found["mortality"] = fit_report.fit_findings(fit)
    if model := job.model(MortalityModel):
        with stage(0.8, 1.0):
            job.found["stand_risk"] = assess_risk(facts, model, tool)


def _site_quality(job: _Run, stands: Table, joined: list[str]) -> None:
    tool = job.tool
    # Types that the user names are kept; without a composition, all stands are one type.
    if not tool.forest_type and find_composition(stands, tool):
        with stage(0.0, 0.05):
            typing, job.found["forest_types"] = assign_types(stands, tool, job.model(Typing))
        job.keep(typing)
    with stage(0.05, 0.15):
        curves, job.found["site_form"] = grade_stands(stands, tool, job.model(SiteCurves))
    job.keep(curves)
    if not (model := job.model(SiteModel)):
        with stage(0.15, 0.9):
            graded = replace(tool, grade="site_grade")
            fit = fit_site_model(stands, graded, tool.site_model, tool.site_predictors, joined)
        job.keep(model := fit.model)
        job.found["site_quality"] = model_report.fit_findings(fit)
    with stage(0.9, 1.0, "Predicting site grades"):
        columns = model_columns(stands, model.rules.predictors, model.facts, tool)
        put_grades(
            stands,
            model,
            columns,
            read_types(stands, tool),
            tool,
            list(model.types),
            each_type=False,
        )
    job.found["predicted_grades"] = model_report.prediction_findings(stands, model)
