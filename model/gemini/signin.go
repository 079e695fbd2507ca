package gemini

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"

	"github.com/tranche/tranche/internal/provider/preset"
)

// signIn is a key, credentials that give tokens, or neither.
type signIn struct {
	key                   string
	credentials           *auth.Credentials
	project, quotaProject string
}

func (c Config) signIn(ctx context.Context) (s signIn, err error) {
	if _, s.key, err = c.provider().Key(c.APIKey, c.BaseURL); err != nil || !c.Vertex {
		return s, err
	}
	_, project := preset.Env("GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT")
	s.project = cmp.Or(c.Project, project)
	if s.key != "" || c.BaseURL != "" {
		return s, nil
	}
	noProject := errors.New("vertex needs a project: set GOOGLE_CLOUD_PROJECT, or project in a profile")
	// Only a key file can name the project, so without either there is no need to search.
	if _, file := preset.Env("GOOGLE_APPLICATION_CREDENTIALS"); s.project == "" && file == "" {
		return s, noProject
	}
	s.credentials, err = credentials.DetectDefault(&credentials.DetectOptions{
		Scopes: []string{"https://www.googleapis.com/auth/cloud-platform"}, Client: c.HTTPClient,
	})
	if err != nil {
		return s, fmt.Errorf("vertex needs credentials: set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`: %w", err)
	}
	if s.project == "" {
		if s.project, err = s.credentials.ProjectID(ctx); err != nil || s.project == "" {
			return s, noProject
		}
	}
	s.quotaProject, err = s.credentials.QuotaProjectID(ctx)
	return s, err
}

func (s signIn) header(ctx context.Context) (http.Header, error) {
	header := http.Header{"X-Goog-Api-Key": nil}
	if s.key != "" {
		header.Set("X-Goog-Api-Key", s.key)
	}
	if s.credentials == nil {
		return header, nil
	}
	token, err := s.credentials.Token(ctx)
	if err != nil {
		return nil, err
	}
	header.Set("Authorization", "Bearer "+token.Value)
	if s.quotaProject != "" {
		header.Set("X-Goog-User-Project", s.quotaProject)
	}
	return header, nil
}
