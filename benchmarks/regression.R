# The peers of benchmarks/regression.py, each with its default settings.
#   Rscript regression.R JOB TABLE PREDICTORS OUTPUT
# Prints the seconds that the fit alone took, and writes its answer to OUTPUT.

args <- commandArgs(trailingOnly = TRUE)
job <- args[1]
d <- read.csv(args[2], stringsAsFactors = TRUE)
predictors <- strsplit(args[3], ",")[[1]]
form <- reformulate(predictors, "dead")
if (job %in% c("glmer", "MCMCglmm")) d[predictors] <- scale(d[predictors])
if (job != "step") suppressPackageStartupMessages(library(
  c(glmer = "lme4", MCMCglmm = "MCMCglmm", cv.glmnet = "glmnet")[job], character.only = TRUE))

fits <- list(
  glmer = function() {
    as.numeric(logLik(glmer(update(form, . ~ . + (1 | plot)), d, binomial)))
  },
  step = function() BIC(step(glm(form, binomial, d), k = log(nrow(d)), trace = 0)),
  cv.glmnet = function() {
    cv.glmnet(as.matrix(d[predictors]), d$dead, family = "binomial", alpha = 0.5,
              lambda = 10^seq(-1, -4, by = -0.1), foldid = d$fold)$cvm
  },
  # Half of the larch paper's chain, with the same share of burn-in.
  MCMCglmm = function() {
    set.seed(1)
    k <- length(predictors) + 1
    g <- list(V = 1, nu = 0.002)
    prior <- list(B = list(mu = rep(0, k), V = diag(k) * 1e4), R = list(V = 1, fix = 1),
                  G = list(G1 = g, G2 = g))
    fit <- MCMCglmm(form, ~ block + plot, family = "categorical", data = d, prior = prior,
                    nitt = 30000, burnin = 5000, thin = 10, slice = TRUE, verbose = FALSE)
    cbind(fit$Sol, fit$VCV[, c("block", "plot")])
  })

seconds <- system.time(answer <- fits[[job]]())[["elapsed"]]
write.table(answer, args[4], row.names = FALSE, col.names = FALSE)
cat(seconds)
