package physical

import "slices"

// WatermarkGroupOf returns the group of a source, or nil if no step reads its watermark.
func (p *Plan) WatermarkGroupOf(source *Source) *WatermarkGroup {
	for _, group := range p.WatermarkGroups {
		if slices.Contains(group.Sources, source) {
			return group
		}
	}
	return nil
}

// ReadsWatermarkOf reports whether a step in or after a stage reads its watermark, which otherwise means nothing.
func (p *Plan) ReadsWatermarkOf(stage *Stage) bool {
	if stage.Shuffle != nil {
		return stage.Shuffle.Timed
	}
	return p.WatermarkGroupOf(stage.Source) != nil
}
