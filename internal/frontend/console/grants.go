package console

import (
	"writ/internal/engine"
	"writ/internal/frontend/api"
)

type standing struct {
	Grants []engine.ListedGrant
	Advice []api.Asker
	Behind int64
	MayAct bool
}

func (v visit) grants() (any, error) {
	grants, err := api.Grants.Do(v.ctx, v.client, api.None{})
	if err != nil {
		return nil, err
	}
	page := standing{Grants: grants.Items, MayAct: v.mayAct()}
	if _, page.Behind, err = v.indexer.fresh(); err != nil || page.Behind > 0 { // Advice would wait for the index
		return page, err
	}
	advice, err := api.Advice.Do(v.ctx, v.client, api.None{})
	page.Advice = advice.Items
	return page, err
}
