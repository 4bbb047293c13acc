"""Semi-supervised boosting: ASSEMBLE and SemiBoost."""
