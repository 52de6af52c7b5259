# The models that ship. Each is fitted from DATA. The same inputs give the same file, except for the verifier.
.PHONY: data model first-stage filter notices wiki-model accuracy accuracy-check

data:
	@test -d $(DATA)/sites || { echo "$(DATA) holds no labelled data. Name its directory, as in: make $(MAKECMDGOALS) DATA=/data" >&2; exit 1; }

FIT_DETECTOR = python -m honspark.ml.training $(DATA) corpus honspark/pipeline/score/default-model.npz

model: data install  ## Retrain both stages of the detector from DATA and corpus/: 15 minutes on a GPU
	$(INSTALL) -e '.[training]'
	$(FIT_DETECTOR) --verifier
	$(MAKE) accuracy

first-stage: data install  ## Retrain only the detector's linear stage, and measure it
	$(FIT_DETECTOR)
	$(MAKE) accuracy

filter: data install  ## Refit the health filter of `screen`
	python -m honspark.apps.screen.filter.fit $(DATA) --held-out

notices: data install  ## Refit the model that recognizes maintenance notices, walls and the like
	python -m honspark.ml.notices $(DATA) corpus

wiki-model: data install  ## Retrain the grader of Wikipedia articles
	honspark wiki train $(DATA)/wikipedia/articles.jsonl.xz --out honspark/apps/wiki/default-model.npz

accuracy: data install  ## Print the figures of the model card, and fail if one is under its floor
	python -m benchmarks.accuracy $(DATA)

accuracy-check: install  ## Fail if the shipped model is under its floors, without fitting anything
	@if test -d $(DATA)/sites; then python -m benchmarks.accuracy $(DATA) --shipped; \
	else echo "SKIPPED: the accuracy floors, since $(DATA) holds no labelled data."; fi
